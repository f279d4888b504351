//! Kernel files loaded on the card, each once a process.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::{self, CUfunction_attribute};

use super::card::{Card, Handle, check};
use super::compile::{cache_folder, machine_code};
use super::launch::Function;
use crate::Result;

/// It stays loaded as long as the process lives.
pub(super) struct Module(Handle<sys::CUmod_st>);

impl Module {
    pub(super) fn load(source: &str) -> Result<Self> {
        // A lock a source: threads that want the same one wait for it, and others go on.
        type Slot = Arc<Mutex<Option<Module>>>;
        static LOADED: Mutex<BTreeMap<String, Slot>> = Mutex::new(BTreeMap::new());

        let card = Card::get()?;
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = Arc::clone(loaded.entry(source.into()).or_default());
        drop(loaded);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(module) = &*slot {
            return Ok(Self(Handle(module.0.0)));
        }
        let code = machine_code(source, card.capability, cache_folder().as_deref())?;
        let mut module = ptr::null_mut();
        // SAFETY: `code` is a whole image, and the driver takes a copy.
        let status = unsafe { sys::cuModuleLoadData(&mut module, code.as_ptr().cast()) };
        check(status, "load the kernels")?;
        *slot = Some(Self(Handle(module)));
        Ok(Self(Handle(module)))
    }

    /// A kernel, allowed all the shared memory that the card has.
    pub(super) fn function(&self, name: &'static str) -> Result<Function> {
        let shared_bytes = Card::get()?.shared_bytes as i32;
        let (mut raw, symbol) = (ptr::null_mut(), CString::new(name).expect("names hold no NUL"));
        let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the module is loaded, and the first call writes the function for the second.
        unsafe {
            let status = sys::cuModuleGetFunction(&mut raw, self.0.0, symbol.as_ptr());
            check(status, format_args!("find the kernel {name}"))?;
            let status = sys::cuFuncSetAttribute(raw, limit, shared_bytes);
            check(status, format_args!("give shared memory to {name}"))?;
        }
        Ok(Function { name, raw: Handle(raw) })
    }
}
