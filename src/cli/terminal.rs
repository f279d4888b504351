//! Messages on standard error, and users' text made safe to show on a terminal.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;

use clap::builder::styling::{AnsiColor, Style};

/// Whether a terminal would obey `character` and not show it: a control character, or one that
/// reorders the text after it.
pub fn is_command(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with each such character spelled out, as in `\u{1b}`. Tabs and line feeds stay.
pub fn plain(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character| is_command(character) && !matches!(character, '\t' | '\n');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut spelled = String::new();
    for character in text.chars() {
        if is_unsafe(character) {
            spelled.extend(character.escape_default());
        } else {
            spelled.push(character);
        }
    }
    spelled.into()
}

/// Tells the user how the work is going.
pub fn note(message: impl Display) {
    say(Style::new(), "", message);
}

/// Tells the user of something that does not stop the work.
pub fn warning(message: impl Display) {
    say(AnsiColor::Yellow.on_default().bold(), "warning: ", message);
}

/// Tells the user why the work has stopped.
pub fn error(message: impl Display) {
    say(AnsiColor::Red.on_default().bold(), "error: ", message);
}

fn say(style: Style, heading: &str, message: impl Display) {
    let line = format!("{style}{heading}{style:#}{}\n", plain(&message.to_string()));
    // A night's training must not end because nobody reads standard error any more.
    let _ = anstream::stderr().write_all(line.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::plain;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(
            plain("a\u{1b}[2J\u{9b}\r\u{202e}茶\tb\n"),
            "a\\u{1b}[2J\\u{9b}\\r\\u{202e}茶\tb\n"
        );
    }
}
