//! One region with its types known, and the IR that has been made of it.

use std::any::TypeId;
use std::collections::HashSet;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use omp_compiler::lower::{Capacities, Capture, Options, Passing, Source, Witness};
use omp_compiler::{FpModel, Refusal};

use super::Captured;
use super::owners::Owner;
use crate::base::log;
use crate::base::settings::settings;
use crate::data::Axes;
use crate::device::Device;
use crate::device::stack::{with_room, with_room_if_possible};
use crate::launch::Executable;
use crate::witness::Table;

/// Describing recurses on calls. Lowering recurses on nesting too, and each level takes some bytes of
/// the syntax tree. These are for a build with no optimisation, with room to spare.
const DESCRIBING_STACK: usize = 4 << 20;
const LOWERING_STACK: usize = 4 << 20;
const LOWERING_STACK_PER_BYTE: usize = 1024;

pub struct Instance {
    name: String,
    fp_model: FpModel,
    source: Arc<Source>,
    captures: Vec<Capture>,
    /// For each capture: its position among the buffers, or its offset among the values' bytes.
    positions: Vec<usize>,
    buffers: usize,
    value_bytes: usize,
    variants: Cache<(Form, Capacities)>,
    /// The variant for whole captures, by the number of each device that has been asked about it.
    support: Cache<usize>,
    /// For each capture that is a piece of an owner, whether it is small.
    pieces: Vec<(usize, bool)>,
    /// The same region with only the pieces that it uses, for a device and for the host.
    narrowed: [OnceLock<Arc<Instance>>; 2],
}

type Cache<Key> = RwLock<Vec<(Key, Result<Arc<Executable>, Refusal>)>>;

/// What the IR depends on, besides types.
#[derive(Clone, PartialEq)]
pub enum Form {
    Device {
        /// The captures of which only a part is on the device.
        windowed: Vec<usize>,
        /// The arrays that have an axis of stride 1, and that axis.
        unit_strides: Vec<(usize, usize)>,
    },
    Host,
}

impl Form {
    pub const WHOLE: Self = Self::Device {
        windowed: Vec::new(),
        unit_strides: Vec::new(),
    };
}

/// The size of the syntax trees of a region and of all that it calls.
fn syntax_bytes(region: &Arc<Source>) -> usize {
    let (mut seen, mut pending, mut bytes) = (HashSet::new(), vec![region], 0);
    while let Some(source) = pending.pop() {
        bytes += source.syntax.len();
        for witness in &source.witnesses {
            if let Witness::Function(callee) = witness
                && seen.insert(Arc::as_ptr(callee))
            {
                pending.push(callee);
            }
        }
    }
    bytes
}

pub fn capacities() -> Capacities {
    let (usual, settings) = (Capacities::default(), settings().ok());
    Capacities {
        vector: (settings.and_then(|own| own.vec_limit)).unwrap_or(usual.vector),
        recursion: (settings.and_then(|own| own.recursion_limit)).unwrap_or(usual.recursion),
        ..usual
    }
}

fn cached<Key: Clone + PartialEq>(
    cache: &Cache<Key>,
    key: &Key,
    make: impl FnOnce() -> Result<Arc<Executable>, Refusal>,
) -> Result<Arc<Executable>, Refusal> {
    let find = |entries: &[(Key, Result<_, Refusal>)]| {
        entries
            .iter()
            .find(|(own, _)| own == key)
            .map(|(_, entry)| entry.clone())
    };
    if let Some(entry) = find(&cache.read().unwrap_or_else(PoisonError::into_inner)) {
        return entry;
    }
    let mut entries = cache.write().unwrap_or_else(PoisonError::into_inner);
    find(&entries).unwrap_or_else(|| entries.push_mut((key.clone(), make())).1.clone())
}

fn describe_capture(Captured { is_reference, item }: &Captured<'_>) -> Capture {
    let (ty, is_slice, writable) = (
        item.view.element_type(),
        item.view.slice_length().is_some(),
        item.view.is_mutable(),
    );
    let in_buffer = writable || !item.view.is_small() || item.section.is_some();
    let passing = if in_buffer {
        Passing::Buffer {
            writable,
            windowed: false,
        }
    } else {
        Passing::Value
    };
    Capture {
        name: item.name,
        ty,
        is_slice,
        is_reference: *is_reference,
        passing,
        axes: item.view.axes().map(Axes::describe),
        parts: None,
    }
}

impl Instance {
    pub fn new(
        name: String,
        fp_model: FpModel,
        id: TypeId,
        describe: &(dyn Fn(&mut Table) + Sync),
        (captured, owners): (&[Captured<'_>], Vec<Owner>),
    ) -> Self {
        let describe = || log::timed(&name, "describe", || Table::describe(id, describe));
        let Witness::Function(source) = with_room_if_possible(DESCRIBING_STACK, describe) else {
            unreachable!("a region has a body")
        };
        let mut captures: Vec<_> = captured.iter().map(describe_capture).collect();
        let mut pieces = Vec::new();
        for Owner {
            parts,
            names,
            positions,
        } in owners
        {
            for (position, name) in positions.iter().zip(names) {
                captures[*position].name = name.leak();
                pieces.push((*position, captured[*position].item.view.is_small()));
            }
            let first = positions[0];
            captures[first].parts = Some((Arc::new(parts), positions));
        }
        Self {
            pieces,
            ..Self::with_captures(name, fp_model, source, captures)
        }
    }

    /// The instance that leaves out the pieces which the region doesn't use, and that has no more
    /// than it writes as writable.
    pub fn narrowed(self: &Arc<Self>, form: &Form) -> &Arc<Self> {
        if self.pieces.is_empty() {
            return self;
        }
        self.narrowed[usize::from(*form == Form::Host)].get_or_init(|| {
            let Ok(trial) = self.variant(form) else {
                return Arc::clone(self);
            };
            let (uses, mut captures) = (&trial.region().uses, self.captures.clone());
            for (position, is_small) in &self.pieces {
                let used = uses.iter().find(|own| own.0 == *position);
                captures[*position].passing = match used.map(|own| own.1) {
                    Some(false) | None if *is_small => Passing::Value,
                    Some(writable) => Passing::Buffer {
                        writable,
                        windowed: false,
                    },
                    None => Passing::Unused,
                };
            }
            let (name, source) = (self.name.clone(), Arc::clone(&self.source));
            Arc::new(Self::with_captures(name, self.fp_model, source, captures))
        })
    }

    fn with_captures(
        name: String,
        fp_model: FpModel,
        source: Arc<Source>,
        captures: Vec<Capture>,
    ) -> Self {
        let (mut buffers, mut value_bytes) = (0, 0);
        let position = |capture: &Capture| {
            let (next, step) = match capture.passing {
                Passing::Value => (&mut value_bytes, capture.ty.layout().size),
                Passing::Buffer { .. } => (&mut buffers, 1),
                Passing::Unused => return 0,
            };
            std::mem::replace(next, *next + step)
        };
        let positions = captures.iter().map(position).collect();
        Self {
            name,
            fp_model,
            source,
            captures,
            positions,
            buffers,
            value_bytes,
            variants: Cache::default(),
            support: Cache::default(),
            pieces: Vec::new(),
            narrowed: Default::default(),
        }
    }

    pub fn buffer_of(&self, capture: usize) -> Option<usize> {
        matches!(self.captures[capture].passing, Passing::Buffer { .. })
            .then(|| self.positions[capture])
    }

    pub fn name_of(&self, capture: usize) -> &'static str {
        self.captures[capture].name
    }

    pub fn writes(&self, capture: usize) -> bool {
        matches!(
            self.captures[capture].passing,
            Passing::Buffer { writable: true, .. }
        )
    }

    pub fn value_of(&self, capture: usize) -> Option<usize> {
        (self.captures[capture].passing == Passing::Value).then(|| self.positions[capture])
    }

    pub fn buffer_count(&self) -> usize {
        self.buffers
    }

    pub fn value_bytes(&self) -> usize {
        self.value_bytes
    }

    /// The variant for whole captures, if the device can run it.
    pub fn supported_by(&self, device: &Device) -> Result<Arc<Executable>, Refusal> {
        cached(&self.support, &device.number(), || {
            self.variant(&Form::WHOLE)
                .and_then(|variant| variant.supports(device).map(|()| variant))
        })
    }

    pub fn variant(&self, form: &Form) -> Result<Arc<Executable>, Refusal> {
        self.variant_with(form, capacities())
    }

    pub fn variant_with(
        &self,
        form: &Form,
        capacities: Capacities,
    ) -> Result<Arc<Executable>, Refusal> {
        cached(&self.variants, &(form.clone(), capacities), || {
            let mut captures = self.captures.clone();
            if let Form::Device {
                windowed,
                unit_strides,
            } = form
            {
                for (capture, axis) in unit_strides {
                    if let Some(axes) = &mut captures[*capture].axes {
                        axes.unit_stride = Some(*axis);
                    }
                }
                for capture in windowed {
                    if let Passing::Buffer { windowed, .. } = &mut captures[*capture].passing {
                        *windowed = true;
                    }
                }
            }
            let options = Options {
                name: self.name.clone(),
                fp_model: self.fp_model,
                for_host: *form == Form::Host,
                capacities,
            };
            let stack = LOWERING_STACK_PER_BYTE.saturating_mul(syntax_bytes(&self.source));
            with_room(stack.saturating_add(LOWERING_STACK), || {
                log::timed(&self.name, "lower", || {
                    omp_compiler::lower(&self.source, &captures, &options)
                })
                .map(|region| Arc::new(Executable::new(region)))
            })?
        })
    }
}
