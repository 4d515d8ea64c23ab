//! What the host has been seen to do in one period of a loop.

use std::ops::Range;
use std::sync::Arc;

use omp_compiler::data_type::DataType;
use omp_compiler::ir::Constant;
use omp_compiler::lower::host_loop::Binding;

use super::{Captured, HostLoop, Kind, Link, Member};
use crate::device::{Buffer, Device};
use crate::launch::Executable;
use crate::mapping::{MapKind, resident_device};

/// The microseconds that a launch in a chain takes, one that is waited for, and one that also has
/// results to copy.
const OVERHEADS: [f64; 3] = [2.0, 10.0, 22.0];

/// For so many iterations, the host waits to see a region that a condition has skipped.
const MOST_WATCHED: usize = 32;

/// One run of a region on a device.
pub struct Run {
    pub executable: Arc<Executable>,
    pub scalars: Vec<u64>,
    /// For each capture in a buffer, that buffer, if it is resident and the region copies none of it.
    pub buffers: Vec<Option<Option<Arc<Buffer>>>>,
    pub waits: bool,
}

pub(super) struct Seen {
    pub executable: Arc<Executable>,
    pub scalars: Vec<u64>,
    pub bindings: Vec<Binding>,
    pub overhead: f64,
}

pub(super) struct Trace {
    /// How many iterations have begun, and which of its period the latest is.
    iterations: usize,
    place: usize,
    pub device: Option<&'static Device>,
    /// The latest of each variable.
    pub values: Vec<Option<Constant>>,
    /// Each length, by the iteration and the variable.
    pub lengths: Vec<(usize, usize, Constant)>,
    /// By the iteration and the region.
    pub members: Vec<Option<Seen>>,
    pub buffers: Vec<Arc<Buffer>>,
    /// The host's bytes of what regions take as values, and of the buffers that they write.
    fixed: Vec<Range<usize>>,
    written: Vec<Range<usize>>,
    obstacle: Option<&'static str>,
}

impl Trace {
    pub fn new(code: &HostLoop) -> Self {
        Self {
            iterations: 0,
            place: 0,
            device: None,
            values: vec![None; code.variables.len()],
            lengths: Vec::new(),
            members: Vec::from_iter((0..code.period * code.regions).map(|_| None)),
            buffers: Vec::new(),
            fixed: Vec::new(),
            written: Vec::new(),
            obstacle: None,
        }
    }

    /// Says whether the iteration that now begins is to be watched too.
    pub fn advance(&mut self, code: &HostLoop) -> bool {
        let has_gaps = self.members.iter().any(Option::is_none) && self.obstacle.is_none();
        let (done, wanted) = (self.iterations, if has_gaps { MOST_WATCHED } else { 1 });
        (self.iterations, self.place) = (done + 1, done % code.period);
        done < wanted || self.place > 0
    }

    pub fn see(&mut self, code: &HostLoop, variable: usize, value: Constant) {
        self.values[variable] = Some(value);
        if code.variables[variable] == Kind::Length {
            self.lengths.push((self.place, variable, value));
        }
    }

    pub fn add(
        &mut self,
        code: &HostLoop,
        member: Member<'_>,
        (device, run): (&'static Device, Run),
        captures: &[Captured<'_>],
    ) {
        if !std::ptr::eq(*self.device.get_or_insert(device), device) {
            self.obstacle = Some("its regions run on several devices");
        }
        let each = captures.iter().zip(member.links).zip(run.buffers);
        let bindings = each.map(|((captured, link), buffer)| self.bind(captured, *link, buffer));
        match bindings.collect::<Result<Vec<_>, _>>() {
            Ok(bindings) => {
                let has_results = bindings
                    .iter()
                    .any(|own| matches!(own, Binding::Written(_)));
                self.members[self.place * code.regions + member.number] = Some(Seen {
                    executable: run.executable,
                    scalars: run.scalars,
                    overhead: OVERHEADS
                        [usize::from(run.waits || has_results) + usize::from(has_results)],
                    bindings,
                });
            }
            Err(obstacle) => self.obstacle = Some(obstacle),
        }
    }

    fn bind(
        &mut self,
        Captured { item, is_reference }: &Captured<'_>,
        link: Link,
        buffer: Option<Option<Arc<Buffer>>>,
    ) -> Result<Binding, &'static str> {
        let view = &item.view;
        let leaves = view.gaps().map_or(view.leaves(), |gaps| gaps.span());
        let host = view.address()..view.address() + leaves * view.leaf().host_size;
        let is_plain = view.slice_length().is_none()
            && !is_reference
            && item.map.is_none_or(|map| {
                matches!(map.kind, MapKind::To if buffer.is_none()) || map.kind == MapKind::ToFrom
            });
        match (buffer, link, view.element_type()) {
            (Some(Some(buffer)), Link::None | Link::Swapped | Link::Variable(_), _)
                if view.slice_length().is_some() || matches!(link, Link::None) =>
            {
                self.written.extend(view.is_mutable().then_some(host));
                let known = self
                    .buffers
                    .iter()
                    .position(|own| Arc::ptr_eq(own, &buffer));
                let number = known.unwrap_or_else(|| {
                    self.buffers.push(buffer);
                    self.buffers.len() - 1
                });
                Ok(Binding::Buffer(
                    number,
                    match link {
                        Link::Variable(variable) => Some(variable),
                        _ => None,
                    },
                ))
            }
            (None, Link::None, _) => {
                self.fixed.push(host);
                Ok(Binding::Fixed)
            }
            (buffer, Link::Variable(variable), DataType::Scalar(scalar))
                if is_plain
                    && scalar.bytes() <= 8
                    && !scalar.is_half()
                    && resident_device(view).is_none() =>
            {
                let mut bytes = [0; 8];
                view.encode(&mut bytes[..view.bytes()]);
                self.values[variable] = Some(Constant::from_bits(
                    scalar,
                    u64::from_le_bytes(bytes).into(),
                ));
                Ok(buffer.map_or(Binding::Read(variable), |_| Binding::Written(variable)))
            }
            (Some(None), Link::None | Link::Swapped | Link::Variable(_), _) => {
                Err("its regions copy data: map that with `#[target_data]` round the loop")
            }
            (_, Link::Entangled, _) => Err("the host changes data that a region uses"),
            _ => Err("it changes a capture that is no plain number"),
        }
    }

    /// The device on which its regions could run by themselves.
    pub fn check(&self) -> Result<&'static Device, &'static str> {
        let meet = |one: &Range<usize>, other: &Range<usize>| {
            one.start.max(other.start) < one.end.min(other.end)
        };
        if (self.fixed.iter()).any(|value| self.written.iter().any(|own| meet(value, own))) {
            return Err("a region takes as a value what another writes");
        }
        self.obstacle
            .map_or(self.device.ok_or("no region has run"), Err)
    }
}
