//! Containers, on mock trees.

use clrheap::os::cgroup::Cgroups;
use tempfile::TempDir;

const V1_UNLIMITED: &str = "9223372036854771712\n";
const V2_MOUNT: &str = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n\
                        30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
/// Both versions at once.
const HYBRID_MOUNTS: &str = "31 30 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n\
                             32 30 0:28 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n\
                             33 30 0:29 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n\
                             34 30 0:30 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n";

struct Tree(TempDir);

impl Tree {
    /// `files` are below /sys/fs/cgroup.
    fn new(membership: &str, mounts: &str, files: &[(&str, &str)]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        tree.write("proc/self/cgroup", membership);
        tree.write("proc/self/mountinfo", mounts);
        files.iter().for_each(|(path, text)| tree.write(&format!("sys/fs/cgroup/{path}"), text));
        tree
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// The memory limit, the memory in use and the CPU quota.
    fn figures(&self) -> [Option<u64>; 3] {
        let groups = Cgroups::find(self.0.path());
        [
            groups.memory_limit(),
            groups.memory_use().map(|it| it.in_use),
            groups.cpu_quota().map(|it| it as u64),
        ]
    }

    /// The memory in use, what that is measured against, and the memory limit.
    fn load(&self) -> (u64, u64, Option<u64>) {
        let groups = Cgroups::find(self.0.path());
        let load = groups.memory_use().unwrap();
        (load.in_use, load.total, groups.memory_limit())
    }
}

#[test]
fn version_2_in_a_namespace() {
    let files = [
        ("memory.max", "5000\n"),
        ("memory.current", "3000\n"),
        ("memory.stat", "anon 2000\ninactive_file 700\nactive_file 200\n"),
        ("cpu.max", "150000 100000\n"),
    ];
    assert_eq!(Tree::new("0::/\n", V2_MOUNT, &files).figures(), [Some(5000), Some(2100), Some(2)]);
}

#[test]
fn version_2_takes_the_tightest_ancestor_and_its_usage() {
    let files = [
        ("pods/memory.max", "9000\n"),
        ("pods/cpu.max", "10000 100000\n"),
        ("pods/a:b/memory.max", "4000\n"),
        ("pods/a:b/memory.current", "3500\n"),
        ("pods/a:b/app/memory.max", "max\n"),
        ("pods/a:b/app/memory.current", "100\n"),
        ("pods/a:b/app/cpu.max", "400000 100000\n"),
        ("pods/other/memory.max", "1\n"),
    ];
    assert_eq!(
        Tree::new("0::/pods/a:b/app\n", V2_MOUNT, &files).figures(),
        [Some(4000), Some(3500), Some(1)]
    );
}

#[test]
fn the_load_is_against_the_tightest_limit_or_throttle_and_the_limit_stays() {
    let names = ["pod/memory.max", "pod/memory.high", "pod/app/memory.max", "pod/app/memory.high"];
    let usage = [
        ("pod/memory.current", "3000\n"),
        ("pod/app/memory.current", "1200\n"),
        ("pod/app/memory.stat", "inactive_file 150\nactive_file 50\n"),
    ];
    for (bounds, expected) in [
        (["max", "max", "max", "4000"], (1000, 4000, None)),
        (["max", "max", "5000", "4000"], (1000, 4000, Some(5000))),
        (["max", "max", "5000", "6000"], (1000, 5000, Some(5000))),
        (["9000", "max", "max", "4000"], (1000, 4000, Some(9000))),
        (["max", "4000", "5000", "4500"], (3000, 4000, Some(5000))),
        (["3500", "max", "max", "4000"], (3000, 3500, Some(3500))),
        (["max", "4000", "4000", "max"], (3000, 4000, Some(4000))),
        (["max", "max", "max", "0"], (1000, 0, None)),
    ] {
        let files: Vec<_> = names.into_iter().zip(bounds).chain(usage).collect();
        assert_eq!(Tree::new("0::/pod/app\n", V2_MOUNT, &files).load(), expected, "{bounds:?}");
    }
}

#[test]
fn version_1_beside_version_2_with_ancestors() {
    let files = [
        ("unified/memory.max", "1\n"),
        ("memory/memory.limit_in_bytes", V1_UNLIMITED),
        ("memory/job/memory.limit_in_bytes", "8000\n"),
        ("memory/job/memory.usage_in_bytes", "6000\n"),
        ("memory/job/memory.stat", "inactive_file 1\ntotal_inactive_file 900\ntotal_active_file 100\n"),
        ("memory/job/step/memory.limit_in_bytes", V1_UNLIMITED),
        ("memory/job/step/memory.usage_in_bytes", "10\n"),
        ("memory/job/step/memory.stat", "hierarchical_memory_limit 8000\n"),
        ("cpu,cpuacct/job/cpu.cfs_quota_us", "150000\n"),
        ("cpu,cpuacct/job/cpu.cfs_period_us", "50000\n"),
        ("cpu,cpuacct/job/step/cpu.cfs_quota_us", "-1\n"),
        ("cpu,cpuacct/job/step/cpu.cfs_period_us", "100000\n"),
    ];
    let membership = "5:cpuset:/\n4:memory:/job/step\n3:cpu,cpuacct:/job/step\n0::/\n";
    assert_eq!(Tree::new(membership, HYBRID_MOUNTS, &files).figures(), [Some(8000), Some(5000), Some(3)]);
}

#[test]
fn version_1_mounted_from_the_containers_own_group_knows_its_hidden_ancestors() {
    let mounts =
        "9 8 0:30 /docker/a\\040b /sys/fs/cgroup/my\\040memory ro master:9 - cgroup cgroup rw,memory\n";
    let files = [
        ("my memory/memory.limit_in_bytes", "7000\n"),
        ("my memory/memory.stat", "hierarchical_memory_limit 6000\n"),
    ];
    assert_eq!(Tree::new("4:memory:/docker/a b\n", mounts, &files).figures()[0], Some(6000));
}

#[test]
fn a_changed_limit_is_seen() {
    let tree = Tree::new("0::/\n", V2_MOUNT, &[("memory.max", "max\n")]);
    let groups = Cgroups::find(tree.0.path());
    assert_eq!(groups.memory_limit(), None);
    tree.write("sys/fs/cgroup/memory.max", "8589934592\n");
    assert_eq!(groups.memory_limit(), Some(8 << 30));
}

#[test]
fn what_is_missing_unreadable_or_anothers_is_no_limit() {
    let limited = [("memory.max", "5000\n"), ("cpu.max", "1 1\n")];
    for tree in [
        Tree(tempfile::tempdir().unwrap()),
        Tree::new("0::/\n", "", &limited),
        Tree::new("nonsense", "a - b\n - \n", &limited),
        Tree::new("0::/../outside\n", V2_MOUNT, &limited),
        Tree::new("0::/\n", V2_MOUNT, &[("memory.max", "max\n"), ("cpu.max", "max 100000\n")]),
        Tree::new("0::/\n", V2_MOUNT, &[("memory.max", ""), ("cpu.max", "100 0\n")]),
    ] {
        assert_eq!(tree.figures(), [None; 3]);
    }
}

#[test]
fn version_1_is_not_bound_by_an_ancestor_that_has_its_hierarchy_off() {
    let files = [
        ("memory/job/memory.use_hierarchy", "0\n"),
        ("memory/job/memory.limit_in_bytes", "1000\n"),
        ("memory/job/step/memory.use_hierarchy", "0\n"),
        ("memory/job/step/memory.limit_in_bytes", "8000\n"),
        ("memory/job/step/memory.usage_in_bytes", "10\n"),
        ("memory/job/step/memory.stat", "hierarchical_memory_limit 8000\n"),
    ];
    assert_eq!(
        Tree::new("4:memory:/job/step\n", HYBRID_MOUNTS, &files).figures(),
        [Some(8000), Some(10), None]
    );
}
