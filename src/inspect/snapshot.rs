//! The heap in the `.heapsnapshot` format of Chrome's DevTools. It is written in several passes over the objects,
//! so that only the names of types and fields are kept in memory.
//!
//! Node 0 is the root of all. One node for each kind of root follows, and then the objects by address.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::json;

use super::graph::Reference;
use super::numbering::Numbering;
use super::{Graph, Place, Root};
use crate::object::{Address, ObjectRef, WORD};
use crate::report::{Destination, Output, Result};

const NODE_FIELDS: [&str; 5] = ["type", "name", "id", "self_size", "edge_count"];
const FIRST_OBJECT: usize = 1 + Root::ALL.len();
const MAX_STRING_UNITS: usize = 256;

// The numbers are V8's, which some readers take for granted.
const NODE_TYPES: [&str; 10] =
    ["hidden", "array", "string", "object", "code", "closure", "regexp", "number", "native", "synthetic"];
const STRING: usize = 2;
const OBJECT: usize = 3;
const SYNTHETIC: usize = 9;
const EDGE_TYPES: [&str; 7] = ["context", "element", "property", "internal", "hidden", "shortcut", "weak"];
const ELEMENT: usize = 1;
const PROPERTY: usize = 2;
const WEAK: usize = 6;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Name {
    Text(String),
    Place(Place),
    Element,
}

struct Snapshot<'a> {
    graph: &'a Graph<'a>,
    /// The contents of strings come after these.
    names: Numbering<Name>,
    /// Each type's name, which the string type has none of.
    types: BTreeMap<Address, Option<usize>>,
}

impl Graph<'_> {
    /// The file is private, since it has the program's strings.
    pub fn write_snapshot(&self, destination: Destination) -> Result<()> {
        let rank = self.objects.ranks()?;
        let mut snapshot = Snapshot { graph: self, names: Numbering::default(), types: BTreeMap::new() };
        Output::create_private(destination)?.write(|out| {
            snapshot.write_header(out)?;
            snapshot.write_nodes(out)?;
            snapshot.write_edges(out, rank)?;
            snapshot.write_strings(out)
        })
    }
}

/// Goes on with an array that has begun.
fn write_row(out: &mut impl Write, numbers: &[usize]) -> io::Result<()> {
    numbers.iter().try_for_each(|number| {
        out.write_all(b",")?;
        Ok::<_, io::Error>(serde_json::to_writer(&mut *out, number)?)
    })?;
    out.write_all(b"\n")
}

impl Snapshot<'_> {
    fn root_name(&mut self, root: Root) -> usize {
        self.names.number(Name::Text(format!("({})", root.name().to_string_lossy())))
    }

    fn targets_of(&self, root: Root) -> impl Iterator<Item = ObjectRef> {
        self.graph.roots.iter().filter(move |(kind, _)| *kind == root).map(|&(_, object)| object)
    }

    fn type_name(&mut self, object: ObjectRef) -> Option<usize> {
        let ty = object.ty();
        *self.types.entry(ty.address()).or_insert_with(|| {
            let name = self.graph.type_name(ty);
            (name != "System.String" || !ty.is_laid_out_as_string())
                .then(|| self.names.number(Name::Text(name)))
        })
    }

    /// The edge's type, and its name or index.
    fn label(&mut self, holder: ObjectRef, reference: Reference) -> [usize; 2] {
        let ty = holder.ty();
        let index = match reference.place {
            Place::Offset(offset) if ty.has_elements() => {
                offset.checked_sub(ty.base_size() - WORD).map(|offset| offset / ty.element_size())
            }
            _ => None,
        };
        match (index, reference.is_weak) {
            (Some(index), false) => [ELEMENT, index],
            (Some(_), true) => [WEAK, self.names.number(Name::Element)],
            (None, is_weak) => {
                [if is_weak { WEAK } else { PROPERTY }, self.names.number(Name::Place(reference.place))]
            }
        }
    }

    /// Counts the nodes and the edges, and numbers all the names.
    fn write_header(&mut self, out: &mut impl Write) -> io::Result<()> {
        let graph = self.graph;
        self.names.number(Name::Text(String::new()));
        Root::ALL.into_iter().for_each(|root| _ = self.root_name(root));
        let (mut nodes, mut edges) = (FIRST_OBJECT, Root::ALL.len() + graph.roots.len());
        for object in graph.objects() {
            nodes += 1;
            self.type_name(object);
            graph.for_each_reference(object, |reference| {
                edges += 1;
                self.label(object, reference);
            });
        }
        let meta = json!({
            "node_fields": NODE_FIELDS,
            "node_types": [NODE_TYPES, "string", "number", "number", "number"],
            "edge_fields": ["type", "name_or_index", "to_node"],
            "edge_types": [EDGE_TYPES, "string_or_number", "node"],
            "location_fields": ["object_index", "script_id", "line", "column"],
        });
        let header =
            json!({"meta": meta, "node_count": nodes, "edge_count": edges, "trace_function_count": 0});
        writeln!(out, "{{\"snapshot\":{header},")
    }

    fn write_nodes(&mut self, out: &mut impl Write) -> io::Result<()> {
        // Even ids are for what is outside the heap.
        let id = |node: usize| 2 * node + 1;
        writeln!(out, "\"nodes\":[{SYNTHETIC},0,{},0,{}", id(0), Root::ALL.len())?;
        for (node, root) in (1..).zip(Root::ALL) {
            // DevTools measures no distance from a synthetic node.
            write_row(out, &[OBJECT, self.root_name(root), id(node), 0, self.targets_of(root).count()])?;
        }
        let (graph, mut strings) = (self.graph, self.names.values().len()..);
        for (node, object) in (FIRST_OBJECT..).zip(graph.objects()) {
            let (kind, name) = match self.type_name(object) {
                Some(name) => (OBJECT, name),
                None => (STRING, strings.next().unwrap_or_default()),
            };
            let mut edges = 0;
            graph.for_each_reference(object, |_| edges += 1);
            // DevTools keeps a size in 32 bits.
            write_row(out, &[kind, name, id(node), object.size().min(u32::MAX as usize), edges])?;
        }
        writeln!(out, "],")
    }

    fn write_edges(&mut self, out: &mut impl Write, rank: impl Fn(ObjectRef) -> usize) -> io::Result<()> {
        let node_of = |object| (FIRST_OBJECT + rank(object)) * NODE_FIELDS.len();
        writeln!(out, "\"edges\":[{ELEMENT},1,{}", NODE_FIELDS.len())?;
        (2..FIRST_OBJECT).try_for_each(|node| write_row(out, &[ELEMENT, node, node * NODE_FIELDS.len()]))?;
        for (index, object) in Root::ALL.into_iter().flat_map(|root| self.targets_of(root).enumerate()) {
            write_row(out, &[ELEMENT, index, node_of(object)])?;
        }
        let graph = self.graph;
        for object in graph.objects() {
            let mut written = Ok(());
            graph.for_each_reference(object, |reference| {
                if written.is_ok() {
                    let [kind, name] = self.label(object, reference);
                    written = write_row(out, &[kind, name, node_of(reference.target)]);
                }
            });
            written?;
        }
        writeln!(out, "],")
    }

    fn write_strings(&self, out: &mut impl Write) -> io::Result<()> {
        let names = self.names.values().iter().map(|name| match name {
            Name::Text(text) => text.clone(),
            Name::Place(Place::Offset(offset)) => format!("offset {offset}"),
            Name::Place(Place::Outside) => "reported by the host".into(),
            Name::Place(Place::Dependent) => "value of this key".into(),
            Name::Element => "element".into(),
        });
        let strings = self.graph.objects().filter(|object| self.types[&object.ty().address()].is_none());
        let contents = strings.map(|string| {
            let length = string.length().min(MAX_STRING_UNITS);
            // SAFETY: the type has the layout of a string, which has at least this many units.
            String::from_utf16_lossy(unsafe { std::slice::from_raw_parts(string.chars().pointer(), length) })
        });
        out.write_all(b"\"locations\":[],\n\"strings\":[")?;
        for (index, text) in names.chain(contents).enumerate() {
            out.write_all(if index == 0 { b"" } else { b",\n" })?;
            serde_json::to_writer(&mut *out, &text)?;
        }
        writeln!(out, "]}}")
    }
}
