//! Python's pickle, read as data. A pickle is a program for a stack machine; where Python would
//! import a name or call it, this only writes down that it would.

use std::io::{self, BufRead, ErrorKind, Read};

use rustc_hash::FxHashMap;

/// The list of BERT's tensors takes 30 kB.
const MAX_BYTES: u64 = 4 << 20;

/// A place in [`Pickle::objects`]. Objects may hold each other in a circle, and to any depth.
pub(super) type Id = usize;

#[derive(Debug, PartialEq)]
pub(super) enum Object {
    Integer(i64),
    /// A string, or a name to import as `module.name`.
    Text(String),
    /// A tuple or a list; for a dictionary, its keys and values in turn.
    Items(Vec<Id>),
    /// What a call would give, and the items that would then be put in that.
    Call {
        function: Id,
        arguments: Id,
        items: Vec<Id>,
    },
    /// A reference to something outside the pickle.
    Persistent(Id),
    Other,
}

#[derive(Default)]
pub(super) struct Pickle {
    pub objects: Vec<Object>,
    pub root: Id,
    stack: Vec<Id>,
    /// The heights of the stack at which runs of items start.
    marks: Vec<usize>,
    memo: FxHashMap<usize, Id>,
}

impl Pickle {
    /// Reads one pickle of protocol 2 to 5, and leaves `input` at its end.
    pub fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let input = &mut input.take(MAX_BYTES);
        let mut pickle = Self::default();
        loop {
            match bytes(input)? {
                [b'.'] => return Ok(Self { root: pickle.pop()?, ..pickle }),
                [opcode] => pickle.step(opcode, input)?,
            }
        }
    }

    /// The opcodes are those of Python's `pickletools`.
    fn step(&mut self, opcode: u8, input: &mut impl BufRead) -> io::Result<()> {
        match opcode {
            // PROTO and FRAME
            0x80 => _ = bytes::<1>(input)?,
            0x95 => _ = bytes::<8>(input)?,
            // MARK
            b'(' => self.marks.push(self.stack.len()),
            // BINPUT, LONG_BINPUT and MEMOIZE
            b'q' => _ = self.memo.insert(unsigned::<1>(input)?, self.top()?),
            b'r' => _ = self.memo.insert(unsigned::<4>(input)?, self.top()?),
            0x94 => _ = self.memo.insert(self.memo.len(), self.top()?),
            // BINGET and LONG_BINGET
            b'h' => self.recall(unsigned::<1>(input)?)?,
            b'j' => self.recall(unsigned::<4>(input)?)?,
            // APPEND, SETITEM, APPENDS and SETITEMS
            b'a' => self.add_items(Some(1))?,
            b's' => self.add_items(Some(2))?,
            b'e' | b'u' => self.add_items(None)?,
            // BUILD sets attributes, which no caller needs.
            b'b' => _ = self.pop()?,
            _ => {
                let object = self.new_object(opcode, input)?;
                self.stack.push(self.objects.len());
                self.objects.push(object);
            }
        }
        Ok(())
    }

    fn new_object(&mut self, opcode: u8, input: &mut impl BufRead) -> io::Result<Object> {
        Ok(match opcode {
            // NONE, NEWTRUE, NEWFALSE and BINFLOAT
            b'N' | 0x88 | 0x89 => Object::Other,
            b'G' => bytes::<8>(input).map(|_| Object::Other)?,
            // BININT1, BININT2, BININT and LONG1
            b'K' => Object::Integer(unsigned::<1>(input)? as i64),
            b'M' => Object::Integer(unsigned::<2>(input)? as i64),
            b'J' => Object::Integer(i32::from_le_bytes(bytes(input)?).into()),
            0x8a => long(&counted::<1>(input)?),
            // SHORT_BINSTRING, SHORT_BINUNICODE, BINSTRING and BINUNICODE
            b'U' | 0x8c => Object::Text(String::from_utf8_lossy(&counted::<1>(input)?).into()),
            b'T' | b'X' => Object::Text(String::from_utf8_lossy(&counted::<4>(input)?).into()),
            // GLOBAL and STACK_GLOBAL
            b'c' => Object::Text(format!("{}.{}", line(input)?, line(input)?)),
            0x93 => {
                let (name, module) = (self.pop()?, self.pop()?);
                // Both may be recalled again and again, so only short ones are copied.
                let part = |id| self.text(id).filter(|text| text.len() < 100).unwrap_or("");
                Object::Text(format!("{}.{}", part(module), part(name)))
            }
            // EMPTY_TUPLE, EMPTY_LIST, EMPTY_DICT, TUPLE1 to TUPLE3, and TUPLE
            b')' | b']' | b'}' => Object::Items(Vec::new()),
            0x85..=0x87 => Object::Items(self.pop_items(Some(usize::from(opcode - 0x84)))?),
            b't' => Object::Items(self.pop_items(None)?),
            // REDUCE and NEWOBJ
            b'R' | 0x81 => {
                Object::Call { arguments: self.pop()?, function: self.pop()?, items: Vec::new() }
            }
            // BINPERSID
            b'Q' => Object::Persistent(self.pop()?),
            _ => return Err(damaged()),
        })
    }

    fn top(&self) -> io::Result<Id> {
        self.stack.last().copied().ok_or_else(damaged)
    }

    fn pop(&mut self) -> io::Result<Id> {
        self.stack.pop().ok_or_else(damaged)
    }

    /// So many objects off the stack, or with no `count` those since the last mark.
    fn pop_items(&mut self, count: Option<usize>) -> io::Result<Vec<Id>> {
        let height = self.stack.len();
        let start = count.map_or_else(|| self.marks.pop(), |count| height.checked_sub(count));
        Ok(self.stack.split_off(start.filter(|&start| start <= height).ok_or_else(damaged)?))
    }

    fn add_items(&mut self, count: Option<usize>) -> io::Result<()> {
        let more = self.pop_items(count)?;
        let holder = self.top()?;
        match &mut self.objects[holder] {
            Object::Items(items) | Object::Call { items, .. } => items.extend(more),
            _ => return Err(damaged()),
        }
        Ok(())
    }

    fn recall(&mut self, key: usize) -> io::Result<()> {
        self.stack.push(*self.memo.get(&key).ok_or_else(damaged)?);
        Ok(())
    }

    pub fn text(&self, id: Id) -> Option<&str> {
        match &self.objects[id] {
            Object::Text(text) => Some(text),
            _ => None,
        }
    }

    /// An integer that is not negative.
    pub fn count(&self, id: Id) -> Option<usize> {
        match self.objects[id] {
            Object::Integer(value) => value.try_into().ok(),
            _ => None,
        }
    }

    /// Empty for an object that holds none.
    pub fn items(&self, id: Id) -> &[Id] {
        match &self.objects[id] {
            Object::Items(items) | Object::Call { items, .. } => items,
            _ => &[],
        }
    }

    /// The name of the function that would make this object, and its arguments.
    pub fn call(&self, id: Id) -> Option<(&str, &[Id])> {
        let Object::Call { function, arguments, .. } = self.objects[id] else { return None };
        Some((self.text(function)?, self.items(arguments)))
    }
}

fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "its list of tensors is damaged")
}

fn bytes<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// A little-endian number of `N` bytes.
fn unsigned<const N: usize>(input: &mut impl Read) -> io::Result<usize> {
    Ok(bytes::<N>(input)?.iter().rev().fold(0, |high, &low| high << 8 | usize::from(low)))
}

/// Bytes that follow their number. If they are too few, reading the next opcode fails.
fn counted<const N: usize>(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let count = unsigned::<N>(input)?;
    let mut bytes = Vec::new();
    input.take(count as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn line(input: &mut impl BufRead) -> io::Result<String> {
    input.lines().next().ok_or_else(damaged)?
}

/// A little-endian two's complement, if it fits 64 bits.
fn long(bytes: &[u8]) -> Object {
    let sign = bytes.last().map_or(0, |&last| i64::from(last as i8 >> 7));
    match bytes.len() {
        ..=8 => {
            Object::Integer(bytes.iter().rev().fold(sign, |high, &low| high << 8 | i64::from(low)))
        }
        _ => Object::Other,
    }
}
