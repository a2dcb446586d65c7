//! The names of types, which the runtime keeps from its collector. They come from the library that it ships for debuggers, the
//! *DAC*, which reads the runtime's structures from a *target*: here, this very process.

use std::collections::HashMap;
use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::coreclr::interface::{E_FAIL, Method, vtable, zero};
use crate::coreclr::runtime::{Runtime, methods};
use crate::object::{Address, TypeRef};
use crate::os::{Lock, image, library, lock, rank};

const LIBRARY: &str = "libmscordaccore.so";
/// Its answer for a type that Reflection.Emit has made, which has no file of metadata.
const NAMELESS: &str = "<Unloaded Type>";
const E_NOINTERFACE: i32 = 0x8000_4002_u32 as i32;
/// In UTF-16 units. A longer name is cut.
const MAX_NAME: usize = 2048;

#[derive(PartialEq)]
#[repr(C)]
struct Guid(u32, u16, u16, [u8; 8]);

const DATA_TARGET: Guid = Guid(0x3e11_ccee, 0xd08b, 0x43e5, 0xaf01_3271_7a64_da03_u64.to_be_bytes());
const DATA_PROCESS: Guid = Guid(0x5c55_2ab6, 0xfc09, 0x4cb3, 0x8e36_22fa_03c7_98b7_u64.to_be_bytes());
const SOS: Guid = Guid(0x436f_00f2, 0xb42a, 0x4b9f, 0x870c_e73d_b66a_e930_u64.to_be_bytes());

/// `ICLRDataTarget`.
#[repr(C)]
struct Target {
    vtable: &'static Method,
    runtime_base: usize,
}

static TARGET: [Method; 14] = vtable![
    0 Target::query,
    1 zero, // AddRef
    2 zero, // Release
    3 Target::machine,
    4 Target::pointer_size,
    5 Target::image_base,
    6 Target::read,
    7 refuse, // writing, threads and requests
    8 refuse,
    9 refuse,
    10 refuse,
    11 refuse,
    12 refuse,
    13 refuse,
];

extern "C" fn refuse() -> i32 {
    E_FAIL
}

impl Target {
    extern "C" fn query<'a>(&'a self, interface: &Guid, found: &mut Option<&'a Self>) -> i32 {
        *found = (*interface == DATA_TARGET).then_some(self);
        found.map_or(E_NOINTERFACE, |_| 0)
    }

    /// x64, as a PE file numbers it.
    extern "C" fn machine(&self, machine: &mut u32) -> i32 {
        *machine = 0x8664;
        0
    }

    extern "C" fn pointer_size(&self, size: &mut u32) -> i32 {
        *size = size_of::<usize>() as u32;
        0
    }

    /// It asks only about the runtime's own library.
    extern "C" fn image_base(&self, _name: *const u16, base: &mut usize) -> i32 {
        *base = self.runtime_base;
        0
    }

    extern "C" fn read(&self, from: usize, to: *mut u8, size: u32, done: &mut u32) -> i32 {
        // SAFETY: the DAC passes a buffer of that size.
        *done = unsafe { library::copy_readable(from, to, size as usize) } as u32;
        if *done == 0 { E_FAIL } else { 0 }
    }
}

/// `IXCLRDataProcess`, and `ISOSDacInterface` of the same object.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Process(*const *const *const c_void);
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Sos(*const *const *const c_void);

methods! { Process:
    0 fn query(interface: &Guid, found: &mut Sos) -> i32;
    3 fn flush() -> i32;
}

methods! { Sos:
    36 fn method_table_name(ty: TypeRef, room: u32, name: &mut [u16; MAX_NAME], needed: &mut u32) -> i32;
}

struct Dac(Process, Sos);

// SAFETY: any thread may call it.
unsafe impl Send for Dac {}

impl Dac {
    /// `None` if it is not beside the runtime, as in an app that is published as a single file.
    fn load(runtime: Runtime) -> Option<Self> {
        let mut home = None;
        image::for_each_module(|module| {
            if module.covers(runtime.code().0) {
                home = Some((PathBuf::from(OsStr::from_bytes(module.path())), module.bias()));
            }
        });
        let (path, runtime_base) = home?;
        let find = library::open(&Path::new(path.parent()?).join(LIBRARY))?;
        let function = |name: &CStr| find(name).map(|it| it.as_ptr());
        type Attach = extern "C" fn(usize, u32, usize) -> i32;
        type Create = extern "C" fn(&Guid, &'static Target, &mut Process) -> i32;
        // SAFETY: these are the types of the two exports.
        let (attach, create) = unsafe {
            let (attach, create) = (function(c"DllMain")?, function(c"CLRDataCreateInstance")?);
            (
                std::mem::transmute::<*mut c_void, Attach>(attach),
                std::mem::transmute::<*mut c_void, Create>(create),
            )
        };
        let target = Box::leak(Box::new(Target { vtable: &TARGET[0], runtime_base }));
        let (mut process, mut sos) = (Process(std::ptr::null()), Sos(std::ptr::null()));
        let is_ready = attach(0, 1, 0) != 0
            && create(&DATA_PROCESS, target, &mut process) == 0
            && process.query(&SOS, &mut sos) == 0;
        is_ready.then_some(Self(process, sos))
    }

    fn name_of(&self, ty: TypeRef) -> Option<String> {
        let mut name = [0; MAX_NAME];
        (self.1.method_table_name(ty, MAX_NAME as u32, &mut name, &mut 0) >= 0).then(|| {
            without_assemblies(&String::from_utf16_lossy(
                name.split(|&unit| unit == 0).next().unwrap_or_default(),
            ))
        })
    }
}

/// Turns "List`1[[Box, App]]" into "List`1[Box]", as `Type.ToString` and heap dumps have it.
fn without_assemblies(name: &str) -> String {
    #[derive(Clone, Copy, PartialEq)]
    enum Within {
        /// The arguments of a generic type, or the ranks of an array.
        List,
        Argument,
        Assembly,
    }
    let (mut short, mut nesting, mut chars) = (String::new(), Vec::new(), name.chars());
    while let Some(next) = chars.next() {
        match (next, nesting.last().copied()) {
            ('[', Some(Within::List)) => nesting.push(Within::Argument),
            (']', Some(Within::Argument | Within::Assembly)) => _ = nesting.pop(),
            (_, Some(Within::Assembly)) => {}
            (',', Some(Within::Argument)) => {
                nesting.last_mut().into_iter().for_each(|it| *it = Within::Assembly)
            }
            ('\\', _) => short.extend(Some(next).into_iter().chain(chars.next())),
            _ => {
                short.push(next);
                nesting.extend((next == '[').then_some(Within::List));
                nesting.pop_if(|_| next == ']');
            }
        }
    }
    short
}

#[derive(Default)]
struct Known {
    dac: Option<Option<Dac>>,
    /// Each comes with whether its type may be unloaded.
    names: HashMap<Address, (Option<String>, bool)>,
    /// The count of full collections when a name was last asked for. Only after one can a type be unloaded.
    epoch: u64,
}

#[derive(Default)]
pub struct Names(Lock<Known, { rank::TYPE_NAMES }>);

impl Names {
    /// The DAC keeps what it has read, so it must forget that once the memory may have been put to another use.
    pub fn of(&self, ty: TypeRef, runtime: Runtime, epoch: u64, may_be_unloaded: bool) -> Option<String> {
        let Known { dac, names, epoch: known_epoch } = &mut *lock(&self.0);
        let dac = dac.get_or_insert_with(|| Dac::load(runtime)).as_ref()?;
        if std::mem::replace(known_epoch, epoch) != epoch {
            names.retain(|_, &mut (_, may_be_unloaded)| !may_be_unloaded);
            dac.0.flush();
        }
        // What it has read may also predate the type.
        let ask_afresh = || {
            dac.0.flush();
            dac.name_of(ty)
        };
        let ask = || (dac.name_of(ty).or_else(ask_afresh).filter(|name| name != NAMELESS), may_be_unloaded);
        names.entry(ty.address()).or_insert_with(ask).0.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::without_assemblies;

    #[test]
    fn only_the_assemblies_of_arguments_are_dropped() {
        for (long, short) in [
            ("System.Int32[,]", "System.Int32[,]"),
            (
                "Map`2+Entry[[Key[], App],[List`1[[Box[,], App]], Core]][]",
                "Map`2+Entry[Key[],List`1[Box[,]]][]",
            ),
            (r"List`1[[Odd\,Name\], App]]", r"List`1[Odd\,Name\]]"),
        ] {
            assert_eq!(without_assemblies(long), short);
        }
    }
}
