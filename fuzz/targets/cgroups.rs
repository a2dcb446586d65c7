//! A container's files, in a tree of the target's own.

#![no_main]

use clrheap::os::cgroup::Cgroups;

/// Each with what it holds unless the input replaces or extends that.
const FILES: [(&str, &str); 13] = [
    ("proc/self/cgroup", "0::/a\n"),
    ("proc/self/cgroup", "4:memory:/a\n3:cpu,cpuacct:/a\n"),
    (
        "proc/self/mountinfo",
        "1 0 0:1 / /g rw - cgroup2 cgroup2 rw\n2 0 0:2 / /g rw - cgroup cgroup rw,memory,cpu\n",
    ),
    ("g/memory.max", "max\n"),
    ("g/a/memory.max", "1048576\n"),
    ("g/a/memory.high", "524288\n"),
    ("g/a/memory.current", "8192\n"),
    ("g/a/memory.limit_in_bytes", "1048576\n"),
    ("g/a/memory.usage_in_bytes", "8192\n"),
    ("g/a/memory.stat", "inactive_file 1\ntotal_inactive_file 1\nactive_file "),
    ("g/a/cpu.max", "150000 100000\n"),
    ("g/a/cpu.cfs_quota_us", "150000\n"),
    ("g/a/cpu.cfs_period_us", "100000\n"),
];

libfuzzer_sys::fuzz_target!(|changes: [Option<(bool, &[u8])>; FILES.len()]| {
    // The kernel lists no such mount point, and it would lead out of the tree.
    if changes[2].is_some_and(|(_, mounts)| mounts.windows(2).any(|pair| pair == b"..")) {
        return;
    }
    let root = tempfile::tempdir().unwrap();
    for ((name, usual), change) in FILES.into_iter().zip(changes) {
        let Some((extends, bytes)) = change else { continue };
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, [if extends { usual.as_bytes() } else { &[] }, bytes].concat()).unwrap();
    }
    let groups = Cgroups::find(root.path());
    assert_ne!(groups.cpu_quota(), Some(0));
    assert!(groups.memory_use().zip(groups.memory_limit()).is_none_or(|(load, limit)| load.total <= limit));
});
