//! The values of a kernel's parameters, for one run.

use std::sync::Arc;

use omp_compiler::ir::Constant;
use omp_compiler::ir::formula::Formula;
use omp_compiler::{ParameterSource, Refusal, Region};
use smallvec::{SmallVec, smallvec};

use super::Captured;
use super::instance::{Form, Instance, capacities};
use crate::base::error::Result;
use crate::data::{Axes, MAX_RANK, Placement};
use crate::device::omp_get_num_devices;
use crate::launch::{Executable, HostPlan};
use crate::mapping::{Item, RegionData, Window};

/// A longer `Vec` in each thread would take much of a device's memory, so the user must ask for it.
const MOST_VECTOR_ROOM: i128 = 8192;

/// The captures that are passed by value, end to end.
pub type Values = SmallVec<[u8; 64]>;
/// The bits of each parameter.
pub type Scalars = SmallVec<[u64; 24]>;

/// All that a kernel's parameters come from.
pub struct Arguments<'a> {
    instance: &'a Instance,
    bytes: Values,
    lengths: SmallVec<[usize; 16]>,
    windows: Vec<(usize, Window)>,
    arrays: Vec<Array>,
    device_number: usize,
}

struct Array {
    capture: usize,
    axes: Axes,
    placement: Placement,
}

pub fn values(
    instance: &Instance,
    captures: &[Captured<'_>],
    read: impl Fn(&Item<'_>, &mut [u8]) -> Result<()>,
) -> Result<Values> {
    let mut bytes = smallvec![0; instance.value_bytes()];
    for (capture, Captured { item, .. }) in captures.iter().enumerate() {
        if let Some(start) = instance.value_of(capture) {
            read(item, &mut bytes[start..][..item.view.bytes()])?;
        }
    }
    Ok(bytes)
}

/// Sets the parameters that come from `values`.
pub fn set_fields(instance: &Instance, region: &Region, values: &[u8], scalars: &mut [u64]) {
    let parameters = region.parameters.iter().zip(&region.kernel.parameters);
    for ((source, scalar), bits) in parameters.zip(scalars) {
        if let ParameterSource::Field { capture, offset } = *source {
            let start = instance.value_of(capture).expect("it is passed by value");
            *bits = Constant::from_bytes(*scalar, &values[start + offset..]).bits() as u64;
        }
    }
}

impl<'a> Arguments<'a> {
    /// For the host, until [`Self::place`].
    pub fn new(
        instance: &'a Instance,
        captures: &[Captured<'_>],
        device_number: usize,
        read: impl Fn(&Item<'_>, &mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        let bytes = values(instance, captures, read)?;
        let lengths = captures
            .iter()
            .map(|captured| captured.item.view.slice_length().unwrap_or(1))
            .collect();
        let arrays = captures.iter().enumerate().filter_map(|(capture, own)| {
            let axes = *own.item.view.axes()?;
            Some(Array {
                capture,
                axes,
                placement: axes.numbered(None),
            })
        });
        Ok(Self {
            instance,
            bytes,
            lengths,
            windows: Vec::new(),
            arrays: arrays.collect(),
            device_number,
        })
    }

    /// Notes where the captures are on the device, and gives the form of the IR for that.
    pub fn place(&mut self, data: &RegionData<'_>) -> Form {
        let buffer_of = |capture| self.instance.buffer_of(capture);
        self.windows = (0..self.lengths.len())
            .filter_map(|capture| Some((capture, data.window(buffer_of(capture)?)?)))
            .collect();
        let mut unit_strides = Vec::new();
        for array in &mut self.arrays {
            let placement = buffer_of(array.capture).and_then(|buffer| data.placement(buffer));
            array.placement = placement.unwrap_or(array.placement);
            let unit = array
                .placement
                .strides
                .iter()
                .position(|stride| *stride == 1);
            unit_strides.extend(unit.map(|axis| (array.capture, axis)));
        }
        Form::Device {
            windowed: self.windows.iter().map(|(capture, _)| *capture).collect(),
            unit_strides,
        }
    }

    /// The variant of this form whose `Vec`s suit the launch's integers. `usual` is the one for most.
    pub fn suited(
        &self,
        form: &Form,
        usual: Arc<Executable>,
    ) -> std::result::Result<Arc<Executable>, Refusal> {
        let region = usual.region();
        if region.vector_lengths.is_empty() && region.assumed_lengths.is_empty() {
            return Ok(usual);
        }
        let (scalars, mut capacities) = (self.scalars(region), capacities());
        let value = |own: &Formula| Some(own.value(&scalars)?.as_integer());
        let lengths = region.vector_lengths.iter().filter_map(value);
        for length in lengths.filter(|own| (0..=MOST_VECTOR_ROOM).contains(own)) {
            if length as usize > capacities.vector {
                capacities.vector = (length as usize).next_power_of_two();
            }
        }
        let holds = |[length, end]: &[Formula; 2]| {
            value(length)
                .zip(value(end))
                .is_some_and(|own| own.0 <= own.1)
        };
        capacities.assumes_lengths = region.assumed_lengths.iter().all(holds);
        self.instance.variant_with(form, capacities)
    }

    /// Tasks can share out an array along any axis, so each is tried until one gives windows.
    pub fn host_plan(&mut self, form: &Form) -> std::result::Result<Arc<HostPlan>, Refusal> {
        let variant = self.suited(form, self.instance.variant(form)?)?;
        let plan_with = |this: &mut Self, slowest| {
            for array in &mut this.arrays {
                array.placement = array.axes.numbered(slowest);
            }
            variant.host_plan(&this.scalars(variant.region()), *form == Form::Host)
        };
        let mut plan = plan_with(self, None)?;
        if self.arrays.is_empty() {
            return Ok(plan);
        }
        for axis in 0..MAX_RANK {
            let plans = std::iter::once(&*plan).chain(plan.inner.as_deref().map(|inner| &inner.0));
            let mut windows = plans
                .filter(|plan| plan.is_parallel)
                .flat_map(|plan| &plan.windows);
            let has_choice = |capture| {
                (self.arrays.iter())
                    .any(|own| own.capture == capture && own.axes.rank > axis.max(1))
            };
            if windows.any(|(capture, window)| window.is_none() && has_choice(*capture)) {
                let other = plan_with(self, Some(axis))?;
                adopt_windows(Arc::make_mut(&mut plan), &other, axis);
            }
        }
        Ok(plan)
    }

    pub fn scalars(&self, region: &Region) -> Scalars {
        let find_array = |capture| self.arrays.iter().find(|own| own.capture == capture);
        let array = |capture| find_array(capture).expect("the variant is for these arrays");
        let window = |capture| {
            self.windows
                .iter()
                .find(|(own, _)| *own == capture)
                .expect("the variant is for these windows")
                .1
        };
        let bits = |source: &ParameterSource| match *source {
            ParameterSource::Field { .. } => 0,
            ParameterSource::Length { capture } => {
                let length = find_array(capture).map(|array| array.placement.slice_length);
                length.unwrap_or(self.lengths[capture]) as u64
            }
            ParameterSource::AxisLength { capture, axis } => {
                array(capture).axes.lengths[axis] as u64
            }
            ParameterSource::AxisStride { capture, axis } => {
                array(capture).placement.strides[axis] as u64
            }
            ParameterSource::Origin { capture } => array(capture).placement.origin as u64,
            ParameterSource::WindowStart { capture } => window(capture).start as u64,
            ParameterSource::WindowEnd { capture } => window(capture).end as u64,
            ParameterSource::WindowShift { capture } => window(capture).shift as isize as u64,
            ParameterSource::DeviceCount => omp_get_num_devices() as u64,
            ParameterSource::DeviceNumber => self.device_number as u64,
        };
        let mut scalars = Scalars::from_iter(region.parameters.iter().map(bits));
        set_fields(self.instance, region, &self.bytes, &mut scalars);
        scalars
    }
}

/// Fills in the windows that `plan` lacks from a plan that was made with `axis` outermost.
fn adopt_windows(plan: &mut HostPlan, other: &HostPlan, axis: usize) {
    for ((capture, own), (_, found)) in plan.windows.iter_mut().zip(&other.windows) {
        if own.is_none() && found.is_some() {
            *own = *found;
            plan.slowest_axes.push((*capture, axis));
        }
    }
    if let (Some(own), Some(other)) = (&mut plan.inner, &other.inner) {
        adopt_windows(&mut own.0, &other.0, axis);
    }
}
