//! The lines that tell what the firmware does, for whoever wants them.

use std::fmt::Display;

type Sink = Box<dyn FnMut(&str) + Send>;

/// Each line starts with the model's time in cycles.
#[derive(Default)]
pub(crate) struct Log(Option<Sink>);

impl Log {
    pub fn to(sink: impl FnMut(&str) + Send + 'static) -> Self {
        Self(Some(Box::new(sink)))
    }

    pub fn is_wanted(&self) -> bool {
        self.0.is_some()
    }

    /// A line from the board itself.
    pub fn board(&mut self, now: u64, text: impl Display) {
        self.line(now, "board", text);
    }

    /// A line from the firmware, at one of defmt's levels.
    pub fn line(&mut self, now: u64, level: &str, text: impl Display) {
        let Some(sink) = &mut self.0 else { return };
        // What an image says must not steer a terminal.
        sink(&format!("[{now:>10}] {level:<5} {text}").replace(char::is_control, "\u{FFFD}"));
    }
}
