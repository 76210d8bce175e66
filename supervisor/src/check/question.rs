//! Reads one line of `check --batch`. Only the command is kept, so other keys take no memory.

use crate::command::Command;
use crate::error::{Error, invalid};
use curfew_policy::MOST_WORDS;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use std::ffi::OsStr;
use std::fmt;

const SHAPE: &str = r#"give {"command": "text"} or {"command": ["program", "argument"]}"#;

/// `shell` runs a command that is given as text.
pub fn parse(line: &[u8], shell: &OsStr) -> Result<Command, Error> {
    let not_json = |why| invalid!("the line is not JSON ({why}): {SHAPE}");
    serde_json::from_slice::<IgnoredAny>(line).map_err(not_json)?;
    let mut json = serde_json::Deserializer::from_slice(line);
    match json.deserialize_map(Question(CommandValue { shell })) {
        Ok(Some(command)) => Ok(command),
        Err(why) if !why.is_data() => Err(not_json(why)),
        _ => Err(invalid!("the line has no command: {SHAPE}")),
    }
}

struct Question<'a>(CommandValue<'a>);

#[derive(Clone, Copy)]
struct CommandValue<'a> {
    shell: &'a OsStr,
}

impl<'de> Visitor<'de> for Question<'_> {
    type Value = Option<Command>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut command = None;
        while let Some(key) = map.next_key::<String>()? {
            if key == "command" {
                command = map.next_value_seed(self.0)?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(command)
    }
}

impl<'de> DeserializeSeed<'de> for CommandValue<'_> {
    type Value = Option<Command>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for CommandValue<'_> {
    type Value = Option<Command>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text or a list of words")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Some(Command::inline(self.shell.into(), text.into())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut words = Vec::new();
        while let Some(word) = list.next_element::<String>()? {
            // One word past the cap lets the policy report that it did not read them all.
            if words.len() <= MOST_WORDS {
                words.push(word.into());
            }
        }
        Ok((!words.is_empty()).then_some(Command::Argv(words)))
    }
}
