//! A container's limits, from control groups of version 1 or 2. A group is bound by its ancestors too.

use std::path::{Component, Path, PathBuf};

use super::figures::{sum_of_fields, word};
use crate::os::memory::MemoryUse;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Version {
    One,
    Two,
}

/// The groups that the process is in, from its own upwards. Their figures are read anew each time.
#[derive(Debug)]
pub struct Cgroups {
    memory: Vec<MemoryGroup>,
    cpu: Vec<(Version, PathBuf)>,
}

impl Cgroups {
    /// `root` is `/`, or a tree like it.
    pub fn find(root: &Path) -> Self {
        let read =
            |name| String::from_utf8_lossy(&std::fs::read(root.join(name)).unwrap_or_default()).into_owned();
        let (membership, mounts) = (read("proc/self/cgroup"), read("proc/self/mountinfo"));
        let groups = |controller| groups(root, &membership, &mounts, controller).unwrap_or_default();
        let mut memory = groups("memory");
        // Version 1 lets a group leave its children out of its account, and so out of its limit.
        let stands_apart =
            |(_, folder): &(_, PathBuf)| word(&folder.join("memory.use_hierarchy"), 0) == Some(0);
        if let Some(binding) = memory.iter().skip(1).position(stands_apart) {
            memory.truncate(1 + binding);
        }
        let mut memory: Vec<_> = memory.into_iter().map(MemoryGroup::new).collect();
        memory.last_mut().into_iter().for_each(|highest| highest.is_highest = true);
        Self { memory, cpu: groups("cpu") }
    }

    /// Version 1 gives a huge number for no limit, so compare this with the machine's memory.
    pub fn memory_limit(&self) -> Option<u64> {
        self.memory.iter().filter_map(MemoryGroup::limit).min()
    }

    /// The use of the group with the tightest bound. A throttle is a bound too, though not a limit: past
    /// `memory.high` the kernel slows a group down, but kills nothing.
    pub fn memory_use(&self) -> Option<MemoryUse> {
        // Of equal bounds the highest group's fills first, since it counts the others' memory too.
        let bounded = self.memory.iter().rev().filter_map(|group| Some((group.bound()?, group)));
        let (total, group) = bounded.min_by_key(|(bound, _)| *bound)?;
        Some(MemoryUse { in_use: group.in_use()?, total })
    }

    /// In CPUs, rounded up.
    pub fn cpu_quota(&self) -> Option<usize> {
        let quota = |(version, folder): &(Version, PathBuf)| {
            let figure = |name, index| word::<u64>(&folder.join(name), index).filter(|&time| time > 0);
            Some(match version {
                Version::One => figure("cpu.cfs_quota_us", 0)?.div_ceil(figure("cpu.cfs_period_us", 0)?),
                Version::Two => figure("cpu.max", 0)?.div_ceil(figure("cpu.max", 1)?),
            })
        };
        self.cpu.iter().filter_map(quota).min()?.try_into().ok()
    }
}

/// The paths are joined beforehand, so that reading the memory load does not allocate.
#[derive(Debug)]
struct MemoryGroup {
    version: Version,
    is_highest: bool,
    limit: PathBuf,
    throttle: Option<PathBuf>,
    usage: PathBuf,
    statistics: PathBuf,
}

impl MemoryGroup {
    fn new((version, folder): (Version, PathBuf)) -> Self {
        let (limit, usage) = match version {
            Version::One => ("memory.limit_in_bytes", "memory.usage_in_bytes"),
            Version::Two => ("memory.max", "memory.current"),
        };
        Self {
            version,
            is_highest: false,
            limit: folder.join(limit),
            throttle: (version == Version::Two).then(|| folder.join("memory.high")),
            usage: folder.join(usage),
            statistics: folder.join("memory.stat"),
        }
    }

    fn limit(&self) -> Option<u64> {
        // Version 1 also tells of ancestors that the container cannot see.
        let inherited = (self.version == Version::One && self.is_highest)
            .then(|| sum_of_fields(&self.statistics, &["hierarchical_memory_limit"]))
            .flatten();
        word(&self.limit, 0).into_iter().chain(inherited).min()
    }

    fn bound(&self) -> Option<u64> {
        self.limit().into_iter().chain(self.throttle.as_deref().and_then(|path| word(path, 0))).min()
    }

    fn in_use(&self) -> Option<u64> {
        let cache = match self.version {
            Version::One => ["total_inactive_file", "total_active_file"],
            Version::Two => ["inactive_file", "active_file"],
        };
        Some(
            word::<u64>(&self.usage, 0)?.saturating_sub(sum_of_fields(&self.statistics, &cache).unwrap_or(0)),
        )
    }
}

/// The folders of the process's group and of the ancestors that are mounted.
fn groups(root: &Path, membership: &str, mounts: &str, controller: &str) -> Option<Vec<(Version, PathBuf)>> {
    // Where both versions are mounted, a controller that version 1 lists is not in version 2.
    let (version, group) = group_of(membership, controller)
        .map(|group| (Version::One, group))
        .or_else(|| Some((Version::Two, group_of(membership, "")?)))?;
    let serving = mounts.lines().filter_map(|line| Mount::parse(line, version, controller));
    let (point, below) = serving
        .filter_map(|mount| Some((mount.point, group.strip_prefix(&mount.group).ok()?)))
        .filter(|(_, below)| below.components().all(|part| part != Component::ParentDir))
        .max_by_key(|(_, below)| below.components().count())?;
    let point = root.join(point.strip_prefix("/").ok()?);
    Some(below.ancestors().map(|path| (version, point.join(path))).collect())
}

/// From lines such as `4:cpu,cpuacct:/docker/1f`. Version 2 lists no controller.
fn group_of<'a>(membership: &'a str, controller: &str) -> Option<&'a Path> {
    membership.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        lists(controllers, controller).then_some(Path::new(path))
    })
}

fn lists(list: &str, item: &str) -> bool {
    list.split(',').any(|other| other == item)
}

struct Mount {
    /// The group that appears at `point`.
    group: PathBuf,
    point: PathBuf,
}

impl Mount {
    /// From a line of mountinfo, if it serves `controller`.
    fn parse(line: &str, version: Version, controller: &str) -> Option<Self> {
        let (place, file_system) = line.split_once(" - ")?;
        let mut file_system = file_system.split(' ');
        let serves = match (version, file_system.next()?) {
            (Version::One, "cgroup") => lists(file_system.nth(1)?, controller),
            (Version::Two, "cgroup2") => true,
            _ => false,
        };
        let mut paths = place.split(' ').skip(3).map(unescape);
        serves.then_some(Self { group: paths.next()?, point: paths.next()? })
    }
}

/// Undoes the four escapes of mountinfo.
fn unescape(path: &str) -> PathBuf {
    path.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\").into()
}
