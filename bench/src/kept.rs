//! The results of a long run's finished parts, so that an interrupted run loses only one.

use crate::peers::ours;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

/// They hold for one pair, one build of the tool and one list of arguments.
pub struct Kept(PathBuf);

impl Kept {
    pub fn open() -> Self {
        let mut hasher = DefaultHasher::new();
        for file in [
            ours("supervisor"),
            ours("launcher"),
            "/proc/self/exe".into(),
        ] {
            fs::read(file).unwrap().hash(&mut hasher);
        }
        std::env::args()
            .skip(1)
            .for_each(|word| word.hash(&mut hasher));
        let folder = curfew_tests::repository().join(format!("target/parts/{:x}", hasher.finish()));
        fs::create_dir_all(&folder).unwrap();
        Self(folder)
    }

    /// What `run` gave for this part before, or else gives now.
    pub fn part(&self, name: &str, run: impl FnOnce() -> String) -> String {
        let (file, draft) = (self.0.join(name), self.0.join("draft"));
        fs::read_to_string(&file).unwrap_or_else(|_| {
            let text = run();
            fs::write(&draft, &text).unwrap();
            fs::rename(draft, file).unwrap();
            text
        })
    }

    /// The next run starts anew.
    pub fn finish(self) {
        fs::remove_dir_all(self.0).unwrap();
    }
}
