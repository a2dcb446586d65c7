"""Projects that build clrheap as a part of themselves."""

from harness import CARGO, CMAKE, CTEST, HOST, ROOT, SONAME, VERSION, Case, files_in, run

# These builds start cold, and are about the route, so they do without optimisation.
QUICK = {
    "CARGO_NET_OFFLINE": "true",
    "CARGO_PROFILE_RELEASE_OPT_LEVEL": 0,
    "CARGO_PROFILE_RELEASE_DEBUG": 0,
    "CARGO_PROFILE_RELEASE_LTO": "off",
    "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": 16,
}


class FromSource(Case):
    def setUp(self):
        super().setUp()
        # No variable reaches this setting. Cargo finds the file from any source below the folder.
        self.config = self.folder / ".cargo/config.toml"
        self.config.parent.mkdir()
        self.config.write_text('profile.release.package."*".opt-level = 0\n')

    def test_fetch_content_then_add_subdirectory_of_the_crate(self):
        """One case, so that the second route reuses the dependencies that the first has compiled."""
        self.add_subdirectory_of_the_crate(cargo_target=self.fetch_content())

    def test_cargo_alone_with_a_target_and_a_folder(self):
        target = self.folder / "build"
        options = ["--release", "--target", HOST, "--target-dir", target, "--config", self.config]
        run(CARGO, "build", *options, cwd=ROOT, **QUICK)
        self.check_cargos_library(target / HOST / "release")

    def fetch_content(self):
        repository = self.folder / "clrheap.git"
        run("git", "init", "--bare", "--initial-branch=main", repository)
        git = ["git", "--git-dir", repository, "--work-tree", ROOT, "-c", "user.name=-", "-c", "user.email=-"]
        run(*git, "add", "--all", cwd=ROOT)
        run(*git, "commit", "--no-gpg-sign", "--message=The working tree", cwd=ROOT)

        build = self.folder / "fetched"
        log = self.check_consumer(build, f"-DGIT_URL={repository.as_uri()}", **QUICK)
        self.assertIn("Compiling clrheap", log)
        self.assertNotIn("cbindgen", log)
        self.assertEqual(
            run("git", "status", "--porcelain", "--ignored", cwd=build / "_deps/clrheap-src"), ""
        )
        self.check_that_it_is_a_guest(build)
        self.assertEqual(self.installed_by(build), {"bin/c_clrheap"})
        return build / "_deps/clrheap-build/cargo"

    def add_subdirectory_of_the_crate(self, cargo_target):
        # Building it below does the work of `cargo package`'s own check.
        package = ["package", "--offline", "--allow-dirty", "--no-verify", "--target-dir", cargo_target]
        run(CARGO, *package, cwd=ROOT)
        run("tar", "--touch", "-xf", cargo_target / f"package/clrheap-{VERSION}.crate", cwd=self.folder)
        source = self.folder / f"clrheap-{VERSION}"
        before = {name: (source / name).read_bytes() for name in files_in(source)}

        build = self.folder / "added"
        options = [f"-DSOURCE_FOLDER={source}", f"-DCLRHEAP_CARGO_TARGET_DIR={cargo_target}"]
        log = self.check_consumer(build, *options, "-DCLRHEAP_INSTALL=ON", **QUICK)
        self.assertIn(f"Compiling clrheap v{VERSION} ({source})", log)
        self.assertTrue(before == {name: (source / name).read_bytes() for name in files_in(source)})
        self.check_that_it_is_a_guest(build)
        installed = self.installed_by(build)
        self.assertTrue(any(name.endswith(SONAME) for name in installed))
        self.assertIn("share/doc/clrheap/third-party-notices.txt", installed)

    def check_that_it_is_a_guest(self, build):
        """It brings no tests, and leaves the project's settings alone."""
        self.assertIn("Total Tests: 0", run(CTEST, "--test-dir", build, "--show-only"))
        cache = (build / "CMakeCache.txt").read_text()
        self.assertIn("CMAKE_BUILD_TYPE:STRING=\n", cache)
        self.assertIn("CMAKE_C_FLAGS_RELWITHDEBINFO:STRING=-O2 -g -DNDEBUG\n", cache)
        self.assertNotIn("Python", cache)
        self.assertFalse((build / "CPackConfig.cmake").exists())

    def installed_by(self, build):
        run(CMAKE, "--install", build, "--prefix", build / "prefix")
        return files_in(build / "prefix")
