//! The pages in `docs/`, so that a test can run what they show.

use crate::repository;

pub fn page(name: &str) -> String {
    std::fs::read_to_string(repository().join("docs").join(name)).unwrap()
}

/// The first fenced block under a heading.
#[track_caller]
pub fn code_under(name: &str, heading: &str) -> String {
    let page = page(name);
    let (_, section) = page.split_once(&format!("## {heading}\n")).unwrap();
    let block = section.split("```").nth(1).unwrap();
    block.split_once('\n').unwrap().1.into()
}
