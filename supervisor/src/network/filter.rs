//! The seccomp rules on sockets.
//!
//! A refusal has the errno that the kernel itself gives where the thing is absent or takes a
//! privilege, since programs carry on only after those. libaudit's callers, such as `su` and
//! `useradd`, take EPROTONOSUPPORT for a kernel without auditing, and EPERM for a fault.

use crate::seccomp::Argument::{HasAnyBit, In, NotIn};
use crate::seccomp::{Call, Filter, Native, calls};
use libc::*;

/// 32-bit x86's one call for all that concerns sockets. Its arguments are in memory, out of sight.
#[cfg(target_arch = "x86_64")]
const SOCKETCALL: Call = Call([None, Some(crate::seccomp::Compat::socketcall as u32)]);
#[cfg(not(target_arch = "x86_64"))]
const SOCKETCALL: Call = Call([None, None]);
const SOCKETCALL_SOCKET: u32 = 1;
const SOCKETCALL_SOCKETPAIR: u32 = 8;

pub const IP_FAMILIES: [i32; 2] = [AF_INET, AF_INET6];

fn values(values: &[i32]) -> Vec<u32> {
    values.iter().map(|&value| value as u32).collect()
}

/// Every form of `socket`'s second argument for this kind of socket.
fn with_flags(kind: i32) -> Vec<u32> {
    let flags = [0, SOCK_CLOEXEC, SOCK_NONBLOCK, SOCK_CLOEXEC | SOCK_NONBLOCK];
    values(&flags.map(|flags| kind | flags))
}

/// The job can make sockets of these families, UNIX ones, and those that list interfaces.
pub fn allow_only(filter: &mut Filter, families: &[i32]) {
    let allowed = values(&[families, &[AF_UNIX, AF_NETLINK]].concat());
    // Every kernel has these, so their absence would only mislead whoever reads the message.
    let mut forbidden = vec![AF_INET, AF_INET6, AF_PACKET];
    forbidden.retain(|family| !families.contains(family));
    filter.deny(&calls![socket], &[In(0, values(&forbidden))], EPERM);
    filter.deny(&calls![socket], &[NotIn(0, allowed)], EAFNOSUPPORT);
    let other_netlink = [
        In(0, values(&[AF_NETLINK])),
        NotIn(2, values(&[NETLINK_ROUTE])),
    ];
    filter.deny(&calls![socket], &other_netlink, EPROTONOSUPPORT);
    filter.deny(
        &calls![socketpair],
        &[NotIn(0, values(&[AF_UNIX]))],
        EOPNOTSUPP,
    );
    filter.deny(
        &[SOCKETCALL],
        &[In(0, vec![SOCKETCALL_SOCKET, SOCKETCALL_SOCKETPAIR])],
        EPERM,
    );
}

/// Sends the broker its calls, and closes the ways round it. It serves no 32-bit calls.
pub fn notify_broker(filter: &mut Filter) {
    let native = |call: Native| Call([Some(call as u32), None]);
    let ip = In(0, values(&IP_FAMILIES));
    for (kind, protocol) in [(SOCK_STREAM, IPPROTO_TCP), (SOCK_DGRAM, IPPROTO_UDP)] {
        let tests = [
            ip.clone(),
            In(1, with_flags(kind)),
            In(2, values(&[0, protocol])),
        ];
        filter.add(&[native(Native::socket)], &tests, SECCOMP_RET_USER_NOTIF);
    }
    // Landlock knows nothing of raw sockets, nor of other protocols, such as SCTP and MPTCP.
    filter.deny(
        &calls![socket],
        &[ip.clone(), In(1, with_flags(SOCK_RAW))],
        EPERM,
    );
    filter.deny(&calls![socket], &[ip], EPROTONOSUPPORT);
    let brokered = [Native::connect, Native::bind, Native::listen].map(native);
    filter.add(&brokered, &[], SECCOMP_RET_USER_NOTIF);
    filter.deny(&[SOCKETCALL], &[], EPERM);

    // This flag connects without `connect`. The error is the kernel's where it is turned off.
    let fast_open = |index| [HasAnyBit(index, MSG_FASTOPEN as u32)];
    filter.deny(&calls![sendto, sendmmsg], &fast_open(3), EOPNOTSUPP);
    filter.deny(&calls![sendmsg], &fast_open(2), EOPNOTSUPP);

    // Joining a group sends a report from any interface that the job names.
    for (level, joins) in [
        (IPPROTO_IP, [IP_ADD_MEMBERSHIP, IP_ADD_SOURCE_MEMBERSHIP]),
        (IPPROTO_IPV6, [IPV6_ADD_MEMBERSHIP, IPV6_JOIN_ANYCAST]),
    ] {
        let joins = [joins, [MCAST_JOIN_GROUP, MCAST_JOIN_SOURCE_GROUP]].concat();
        filter.deny(
            &calls![setsockopt],
            &[In(1, values(&[level])), In(2, values(&joins))],
            EPERM,
        );
    }
}
