//! Each tool, with the flags that come closest to one set of limits.

pub struct Tool {
    pub name: &'static str,
    /// `$WALL` is the deadline, and `$PWD` the job's folder.
    pub parts: &'static [&'static str],
}

const CURFEW: &str = "supervisor --wall $WALL --cpu 1 --memory 64M --processes 16 --output 1M \
    --file-size 1M --confine write --no-network --";
const TIMEOUT: &str = "timeout --kill-after 0.2 $WALL";
// RLIMIT_DATA hinders fewer harmless programs than RLIMIT_AS.
const PRLIMIT: &str = "prlimit --cpu=1 --data=67108864 --nproc=16 --fsize=1048576";
const TINI: &str = "tini-static -s -g --";
const BWRAP: &str = "bwrap --unshare-all --die-with-parent --new-session --ro-bind / / \
    --dev /dev --proc /proc --bind $PWD $PWD";

pub const TOOLS: [Tool; 5] = [
    Tool {
        name: "Curfew",
        parts: &[CURFEW],
    },
    Tool {
        name: "`timeout` + `prlimit`",
        parts: &[TIMEOUT, PRLIMIT],
    },
    Tool {
        name: "`tini`",
        parts: &[TINI],
    },
    Tool {
        name: "`bwrap`",
        parts: &[BWRAP],
    },
    Tool {
        name: "`timeout` + `bwrap` + `prlimit`",
        parts: &[TIMEOUT, BWRAP, PRLIMIT],
    },
];
