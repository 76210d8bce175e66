//! Mounts the job's view of the file system, in a mount namespace that the job alone enters.
//!
//! The view is a new tree on top of `/`. This process keeps its old root while it builds, so an
//! absolute path is the host's, and a path from the `root` fd is the job's.

use crate::error::{Context, Error, Quoted};
use crate::log::BestEffort;
use crate::output::file_type;
use crate::paths::{of_fd, open_beneath, open_resolved};
use crate::plan::mounts::{Mounts, Source};
use crate::sys::namespace::{Depth, restrict_mount, unshare_mounts};
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{CWD, FileType, Mode, OFlags, mkdirat, mknodat, open, openat};
use rustix::io::{Errno, Result};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, fsconfig_create,
    fsconfig_set_string, fsmount, fsopen, move_mount, open_tree,
};
use rustix::process::{fchdir, umask};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Component, Path};

const READ_ONLY: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_RDONLY;
const NO_DEVICES: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NODEV;
const FOLDER: Mode = Mode::from_raw_mode(0o755);
const SHARED_FOLDER: Mode = Mode::from_raw_mode(0o1777);
const PATH_ONLY: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

pub struct View {
    pub namespace: OwnedFd,
    root: OwnedFd,
    /// The job's working directory.
    pub directory: OwnedFd,
    /// The one tmpfs behind the job's /tmp and /dev/shm.
    pub store: OwnedFd,
    /// The mounts that exist for this job alone.
    pub private: Vec<(Source, OwnedFd)>,
}

impl View {
    /// Leaves this process in the namespace and the directory that it was in.
    pub fn build(mounts: &Mounts, cwd: &Path) -> std::result::Result<Self, Error> {
        let own = current_namespace()?;
        let directory = open(".", PATH_ONLY, Mode::empty()).cannot("open the working directory")?;
        unshare_mounts().cannot("make a mount namespace")?;
        let mask = umask(Mode::empty());
        let view = Self::mount_all(mounts, cwd);
        umask(mask);
        move_into_link_name_space(own.as_fd(), Some(LinkNameSpaceType::Mount))
            .and_then(|()| fchdir(directory))
            .cannot("leave the job's mount namespace")?;
        view
    }

    fn mount_all(mounts: &Mounts, cwd: &Path) -> std::result::Result<Self, Error> {
        let namespace = current_namespace()?;
        let mut tree = Tree::new(mounts).cannot("mount the job's root")?;
        for (path, source) in &mounts.list[1..] {
            tree.add(path, source)
                .cannot(format_args!("mount {} for the job", Quoted(path)))?;
        }
        if !tree
            .private
            .iter()
            .any(|(source, _)| *source == Source::Queues)
        {
            tree.add_queues().or_log("mount the job's message queues");
        }
        let directory = tree
            .folder(cwd)
            .cannot(format_args!("reach the working directory {}", Quoted(cwd)))?;
        tree.finish(mounts)
            .cannot("make the job's mounts read-only")?;
        Ok(Self {
            namespace,
            root: tree.root,
            directory,
            store: tree.store,
            private: tree.private,
        })
    }

    pub fn open_null(&self) -> Option<OwnedFd> {
        let null = openat(&self.root, "dev/null", OFlags::CLOEXEC, Mode::empty());
        null.ok()
    }
}

/// Opens a regular file again, on a read-only mount. `None` if we did not open it by its path.
pub fn reopen_read_only(file: BorrowedFd<'_>) -> Option<OwnedFd> {
    if file_type(file) != FileType::RegularFile {
        return None;
    }
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH;
    let mount = open_tree(file, "", flags).ok()?;
    restrict_mount(mount.as_fd(), READ_ONLY, Depth::Top).ok()?;
    open(of_fd(&mount), OFlags::CLOEXEC, Mode::empty()).ok()
}

fn current_namespace() -> std::result::Result<OwnedFd, Error> {
    open("/proc/self/ns/mnt", OFlags::CLOEXEC, Mode::empty()).cannot("open a mount namespace")
}

struct Tree {
    root: OwnedFd,
    store: OwnedFd,
    private: Vec<(Source, OwnedFd)>,
    /// The empty folders, which take mount points until they are made read-only.
    covers: Vec<OwnedFd>,
    /// How many entries the store has, which are named by number.
    entries: usize,
}

impl Tree {
    fn new(mounts: &Mounts) -> Result<Self> {
        let (top, base) = &mounts.list[0];
        let root = host_copy(top, base)?;
        let store = new_store(mounts.private_bytes)?;
        // Before Linux 6.15, only an attached mount can be the source of another.
        for mount in [&store, &root] {
            move_mount(mount, "", CWD, "/", MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
        }
        Ok(Self {
            root,
            store,
            private: Vec::new(),
            covers: Vec::new(),
            entries: 0,
        })
    }

    fn new_name(&mut self) -> String {
        self.entries += 1;
        self.entries.to_string()
    }

    fn new_folder(&mut self, mode: Mode) -> Result<OwnedFd> {
        let name = self.new_name();
        mkdirat(&self.store, &name, mode)?;
        copy(self.store.as_fd(), &name)
    }

    fn new_file(&mut self, content: &[u8]) -> std::io::Result<OwnedFd> {
        let (name, flags) = (
            self.new_name(),
            OFlags::WRONLY | OFlags::CREATE | OFlags::CLOEXEC,
        );
        std::fs::File::from(openat(
            &self.store,
            &name,
            flags,
            Mode::from_raw_mode(0o644),
        )?)
        .write_all(content)?;
        Ok(read_only(copy(self.store.as_fd(), &name)?)?)
    }

    fn add(&mut self, path: &Path, source: &Source) -> std::io::Result<()> {
        let mount = match source {
            Source::Writable | Source::ReadOnly => match host_copy(path, source) {
                // It could not be made, or git has no such file.
                Err(Errno::NOENT) => return Ok(()),
                copy => copy?,
            },
            Source::EmptyFolder => self.new_folder(FOLDER)?,
            Source::File(content) => self.new_file(content)?,
            Source::Private => self.new_folder(SHARED_FOLDER)?,
            Source::Terminals => new_file_system("devpts", &[("ptmxmode", "666")], None)?,
            Source::Queues => new_file_system("mqueue", &[], Some(NO_DEVICES))?,
        };
        let place = || attach(&mount, self.root.as_fd(), relative(path));
        match place() {
            Err(Errno::NOENT) => {
                self.make_mount_point(path, file_type(&mount))?;
                place()?;
            }
            placed => placed?,
        }
        match source {
            Source::Private | Source::Terminals | Source::Queues => {
                self.private.push((source.clone(), mount))
            }
            Source::EmptyFolder => self.covers.push(mount),
            Source::Writable | Source::ReadOnly | Source::File(_) => {}
        }
        Ok(())
    }

    /// Landlock denies `mq_open` without a rule for the queues' file system, and a rule takes a mount.
    fn add_queues(&mut self) -> Result<()> {
        let queues = new_file_system("mqueue", &[], Some(NO_DEVICES))?;
        mkdirat(&self.store, "queues", FOLDER)?;
        attach(&queues, self.store.as_fd(), "queues".as_ref())?;
        self.private.push((Source::Queues, queues));
        Ok(())
    }

    fn make_mount_point(&self, path: &Path, kind: FileType) -> Result<()> {
        self.make_parents(path)?;
        let (root, path) = (&self.root, relative(path));
        match kind {
            FileType::Directory => mkdirat(root, path, FOLDER),
            _ => mknodat(root, path, FileType::RegularFile, Mode::empty(), 0),
        }
    }

    fn make_parents(&self, path: &Path) -> Result<()> {
        let parents: Vec<_> = relative(path).ancestors().skip(1).collect();
        for parent in parents.into_iter().rev().skip(1) {
            match mkdirat(&self.root, parent, FOLDER) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(errno) => return Err(errno),
            }
        }
        Ok(())
    }

    /// Opens a folder of the view. One that the job is not shown is made, and is empty.
    fn folder(&self, path: &Path) -> Result<OwnedFd> {
        let inner = Path::new(".").join(relative(path));
        let open = || open_beneath(self.root.as_fd(), &inner, OFlags::PATH);
        open().or_else(|errno| match errno {
            Errno::NOENT if path.is_dir() => {
                self.make_mount_point(path, FileType::Directory)?;
                open()
            }
            errno => Err(errno),
        })
    }

    fn finish(&mut self, mounts: &Mounts) -> Result<()> {
        for cover in &self.covers {
            restrict_mount(cover.as_fd(), READ_ONLY, Depth::Top)?;
        }
        // A job could rename a protected path's parent, and put its own in that place. The kernel
        // refuses to rename a mount point, even one in the old tree, where it splits no file system
        // for the job. Children come first, while they can still be reached.
        let parents = mounts
            .pinned
            .iter()
            .flat_map(|path| path.ancestors().skip(1));
        let parents: BTreeSet<_> = parents.filter(|path| path.parent().is_some()).collect();
        parents.into_iter().rev().try_for_each(|parent| {
            let pin = self.new_folder(Mode::empty())?;
            attach(&pin, CWD, parent)
        })
    }
}

fn relative(path: &Path) -> &Path {
    path.strip_prefix(Component::RootDir).unwrap_or(path)
}

/// With an empty `name`, of what `folder` itself is.
fn copy(folder: BorrowedFd<'_>, name: &str) -> Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_EMPTY_PATH;
    open_tree(folder, name, flags)
}

fn host_copy(path: &Path, source: &Source) -> Result<OwnedFd> {
    let tree = copy(open_resolved(path, OFlags::PATH)?.as_fd(), "")?;
    if *source == Source::Writable {
        Ok(tree)
    } else {
        read_only(tree)
    }
}

fn read_only(tree: OwnedFd) -> Result<OwnedFd> {
    restrict_mount(tree.as_fd(), READ_ONLY, Depth::Recursive).map(|()| tree)
}

fn attach(mount: &OwnedFd, folder: BorrowedFd<'_>, path: &Path) -> Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    move_mount(
        mount,
        "",
        open_beneath(folder, path, OFlags::PATH)?,
        "",
        flags,
    )
}

/// With no size, the kernel allows half of the machine's memory.
fn new_store(bytes: Option<u64>) -> Result<OwnedFd> {
    // An empty file takes about a quarter of this in kernel memory, and nothing of the size.
    const BYTES_FOR_EACH_FILE: u64 = 4096;
    const LEAST_FILES: u64 = 4096;
    let bounds = bytes.map(|bytes| {
        let files = (bytes / BYTES_FOR_EACH_FILE).max(LEAST_FILES);
        [
            ("size", bytes.to_string()),
            ("nr_inodes", files.to_string()),
        ]
    });
    let options: Vec<_> = bounds
        .iter()
        .flatten()
        .map(|(key, value)| (*key, value.as_str()))
        .collect();
    new_file_system("tmpfs", &options, Some(NO_DEVICES))
}

fn new_file_system(
    kind: &str,
    options: &[(&str, &str)],
    attributes: Option<MountAttrFlags>,
) -> Result<OwnedFd> {
    let context = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for (key, value) in options {
        fsconfig_set_string(&context, *key, *value)?;
    }
    fsconfig_create(&context)?;
    let attributes =
        MountAttrFlags::MOUNT_ATTR_NOSUID | attributes.unwrap_or(MountAttrFlags::empty());
    fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)
}
