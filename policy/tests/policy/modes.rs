//! Modes, `--allow`, and the words of a refusal.

use curfew_policy::Mode;

use crate::project::{Project, summary};

#[test]
fn each_mode_blocks_its_own_share() {
    let texts = ["ls", "sh missing.sh", "trap 'kill 0' EXIT", "kill 1"];
    let mut project = Project::new();
    for (mode, allowed, listed) in [
        (Mode::Enforce, 3, 3),
        (Mode::Strict, 1, 3),
        (Mode::Warn, 4, 3),
        (Mode::Off, 4, 0),
    ] {
        project.policy.mode = mode;
        let verdicts = texts.map(|text| project.shell(text));
        for (index, verdict) in verdicts.iter().enumerate() {
            assert_eq!(
                verdict.allowed,
                index < allowed,
                "{mode:?} {}",
                texts[index]
            );
            assert_eq!(verdict.refusal().is_none(), verdict.allowed);
        }
        assert_eq!(
            verdicts
                .iter()
                .filter(|verdict| !summary(verdict).is_empty())
                .count(),
            listed
        );
    }
}

#[test]
fn the_flags_in_a_refusal_lift_it() {
    let mut project = Project::new();
    let text = "nohup rm -rf /srv & trap 'nohup a' EXIT; python3 -c 'os.setsid()'";
    let refusal = project.shell(text).refusal().unwrap();
    project.policy.levels.settings = refusal
        .split("--allow")
        .skip(1)
        .map(|rule| format!("{rule}=off").parse().unwrap())
        .collect();
    assert_eq!(project.policy.levels.settings.len(), 6, "{refusal}");
    project.expect(&[(text, ""), ("nohup kill 1", "kill")]);
}

#[test]
fn a_detail_is_one_short_line() {
    let verdict = Project::new().shell(format!("kill 'a\nb' \"$x\" {}", "y".repeat(100_000)));
    let detail = &verdict.findings[0].detail;
    assert!(
        detail.starts_with("`kill 'a b' $x yyy") && detail.len() < 200,
        "{detail}"
    );
}
