//! Sets the link flags and the name of the shared library and, with the feature `header`, generates the C header into the build folder,
//! from where `make header` copies it into `include/`.

use std::env;

const SONAME: &str = concat!("libclrheap.so.", env!("CARGO_PKG_VERSION_MAJOR"));

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // A name is a `link-arg`. Cargo would pass a `cdylib-link-arg` on to the shared library of a crate that depends on this.
    match target("OS").as_str() {
        "linux" => {
            // Threads run our exit hook long after a dlclose, so the library must stay mapped.
            println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
            println!("cargo::rustc-link-arg=-Wl,-soname,{SONAME}");
            #[cfg(unix)]
            link_soname();
        }
        "macos" => println!("cargo::rustc-link-arg=-Wl,-install_name,@rpath/libclrheap.dylib"),
        _ => {}
    }
    println!("cargo::rustc-check-cfg=cfg(dotnet_door)");
    if target("OS") == "linux" && target("POINTER_WIDTH") == "64" {
        println!("cargo::rustc-cfg=dotnet_door");
    }
    #[cfg(feature = "header")]
    generate_header();
}

fn target(trait_name: &str) -> String {
    env::var(format!("CARGO_CFG_TARGET_{trait_name}")).expect("cargo describes the target")
}

#[cfg(any(unix, feature = "header"))]
fn out_dir() -> std::path::PathBuf {
    env::var_os("OUT_DIR").expect("cargo sets OUT_DIR").into()
}

/// A program asks the loader for the SONAME, so that name must be beside the library, which lands beside `build`.
#[cfg(unix)]
fn link_soname() {
    use std::io::ErrorKind;
    let out = out_dir();
    let build = out.ancestors().find(|it| it.ends_with("build")).expect("OUT_DIR is in a folder `build`");
    let link = build.with_file_name(SONAME);
    match std::os::unix::fs::symlink("libclrheap.so", &link) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => panic!("{link:?} cannot be made: {error}"),
        _ => {}
    }
}

#[cfg(feature = "header")]
fn generate_header() {
    let sources = ["src/embed/abi.rs".into(), copy_with_bare_arguments().join("mod.rs")];
    for input in ["cbindgen.toml", "src/embed/abi.rs", "src/capi"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let config = cbindgen::Config::from_file("cbindgen.toml").expect("cbindgen.toml is readable");
    let builder =
        sources.iter().fold(cbindgen::Builder::new().with_config(config), |it, source| it.with_src(source));
    builder.generate().expect("the C API can be expressed in C").write_to_file(out_dir().join("clrheap.h"));
}

/// cbindgen would give each `Arg<P>` a typedef, but writes `ManuallyDrop<P>` as `P`. So it reads a copy of `capi` that
/// has the one for the other.
#[cfg(feature = "header")]
fn copy_with_bare_arguments() -> std::path::PathBuf {
    use std::fs;
    let copy = out_dir().join("capi");
    fs::create_dir_all(&copy).expect("OUT_DIR is writable");
    for file in fs::read_dir("src/capi").expect("src/capi is a folder").flatten() {
        let source = fs::read_to_string(file.path()).expect("src/capi holds only text");
        fs::write(copy.join(file.file_name()), source.replace(": Arg<", ": ManuallyDrop<"))
            .expect("OUT_DIR is writable");
    }
    copy
}
