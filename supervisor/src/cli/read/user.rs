//! Reads `--user`.

use super::source::{Given, Sources};
use super::spare_uid::{self, NoSpareUid};
use crate::accounts::User;
use crate::accounts::{self, Account};
use crate::cli::Id;
use crate::error::{Error, Quoted, invalid};
use crate::units::{Flaw, Unit, trim};

/// `auto` is the default for a job that has a fresh folder and shares nothing: it needs no file of
/// the caller's, so it loses nothing by it.
pub fn read(sources: &Sources<'_>, is_fresh: bool) -> Result<Option<User>, Error> {
    let is_chosen = sources.arguments.uses(Id::User).next().is_some();
    if is_chosen || !is_fresh || !sources.has(Id::NoSharing) {
        return sources.given(Id::User, parse);
    }
    match spare_uid::claim() {
        Ok(uid) => Ok(Some(spare_user(uid))),
        Err(NoSpareUid::Unprivileged | NoSpareUid::Unmapped) => Ok(None),
        Err(why) => Err(invalid!(
            "--fresh with --no-sharing gives the job a uid of its own, but {why}; --no-user does without"
        )),
    }
}

/// No file lists it, so programs learn its name from the environment.
fn spare_user(uid: u32) -> User {
    User {
        uid,
        gid: uid,
        groups: Vec::new(),
        account: Some(Account {
            name: format!("job{uid}").into(),
            uid,
            gid: uid,
            home: "/".into(),
        }),
        account_with_other_group: None,
        is_auto: true,
    }
}

/// A name brings the account's groups, unless a group is given too. A number brings nothing.
fn parse(given: Given<'_>) -> Result<User, Error> {
    let text = given.text();
    let (user, group) = text
        .split_once(':')
        .map_or((&*text, None), |(user, group)| {
            (trim(user), Some(trim(group)))
        });
    let unlisted = |name: &str, file| {
        given.refuse(format_args!(
            "is refused, since {} is not in {file}: give a listed name, or numbers such as 65534:65534",
            Quoted(name)
        ))
    };
    let group_id = |group: &str| {
        let gid = number(given, group)?.or_else(|| accounts::find_group(group.as_ref()));
        gid.ok_or_else(|| unlisted(group, "/etc/group"))
    };
    if user.eq_ignore_ascii_case("auto") {
        let uid = spare_uid::claim()
            .map_err(|why| given.refuse(format_args!("is refused, since {why}")))?;
        return Ok(User {
            gid: group.map_or(Ok(uid), group_id)?,
            ..spare_user(uid)
        });
    }
    let (uid, account) = match number(given, user)? {
        Some(uid) => (uid, None),
        None => {
            let account = accounts::find_user(|account| account.name == user);
            let account = account.ok_or_else(|| unlisted(user, "/etc/passwd"))?;
            (account.uid, Some(account))
        }
    };
    let (gid, groups) = match (group, &account) {
        (Some(group), _) => (group_id(group)?, Vec::new()),
        (None, Some(account)) => (account.gid, accounts::groups_of(&account.name)),
        (None, None) => (uid, Vec::new()),
    };
    let listed = if group.is_none() && account.is_none() {
        accounts::find_user(|it| it.uid == uid)
    } else {
        None
    };
    Ok(User {
        uid,
        gid,
        groups,
        account,
        account_with_other_group: listed.filter(|it| it.gid != gid).map(|it| it.name),
        is_auto: false,
    })
}

/// `None` for a name.
fn number(given: Given<'_>, text: &str) -> Result<Option<u32>, Error> {
    match Unit::Count.parse(text).map(u32::try_from) {
        Err(Flaw::Malformed) => Ok(None),
        Ok(Ok(id)) if id != u32::MAX => Ok(Some(id)),
        _ => Err(given.refuse(format_args!(
            "is out of range: give numbers such as 65534:65534, or a name"
        ))),
    }
}
