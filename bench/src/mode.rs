//! The flags of a tool that prints tables.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Print,
    /// Only shows that the tool works: few rounds and small sizes.
    Quick,
    /// Also puts the tables in the docs.
    Write,
}

impl Mode {
    /// The mode, and the arguments that follow its flag.
    pub fn from_arguments() -> (Self, Vec<String>) {
        let mut words = std::env::args().skip(1).peekable();
        let flag = words.next_if(|word| word == "--quick" || word == "--write");
        let mode = match flag.as_deref() {
            Some("--quick") => Self::Quick,
            Some(_) => Self::Write,
            None => Self::Print,
        };
        (mode, words.collect())
    }

    pub fn pick<T>(self, full: T, quick: T) -> T {
        if self == Self::Quick { quick } else { full }
    }
}
