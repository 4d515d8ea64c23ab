//! The driver's own handles, for calling a vendor's library on mapped data.

#![warn(missing_docs)]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::{fmt, ptr};

use omp_compiler::Vendor;

use super::numbered;
use crate::base::error::Result;
use crate::device::{Device, Native, Natives};

type Answer<T> = std::result::Result<T, InteropRc>;

/// OpenMP's `omp_interop_t`: one device's native context and queue.
///
/// The queue is the one that the device's regions and copies use, so work that is put in it runs in
/// order with them. The handles last as long as the process, and must not be released.
#[derive(Debug)]
pub struct Interop {
    /// `None` is `omp_interop_none`, which the host and the interpreter give.
    device: Option<(&'static Device, Natives)>,
    /// CUDA's context is current only on the thread that made this.
    thread: PhantomData<*const ()>,
}

impl Interop {
    /// OpenMP's `interop init(targetsync)`. On CUDA, it makes the context current on this thread.
    pub fn init(device: usize) -> Result<Self> {
        Self::on(numbered("Interop::init", device)?)
    }

    pub(super) fn on(device: Option<&'static Device>) -> Result<Self> {
        let open = |device: &'static Device| device.natives().map(|natives| (device, natives));
        let device = device.filter(|device| !device.is_checked());
        Ok(Self {
            device: device.map(open).transpose()?,
            thread: PhantomData,
        })
    }

    /// OpenMP's `interop use`: waits for all that is in the queue.
    pub fn wait(&self) -> Result<()> {
        self.device.map_or(Ok(()), |(device, _)| device.wait())
    }

    fn get(&self, property: InteropProperty) -> Answer<Native> {
        let (device, natives) = self.device.ok_or(InteropRc::Empty)?;
        // The numbers are those of OpenMP's Additional Definitions.
        let vendor = match device.target().vendor {
            Vendor::Amd => (1, "amd"),
            Vendor::Intel => (8, "intel"),
            Vendor::Nvidia { .. } => (11, "nvidia"),
            _ => (0, "unknown"),
        };
        let int = |number| Native::Int(number, "int");
        Ok(match property {
            InteropProperty::FrId => int(natives.runtime.0),
            InteropProperty::FrName => Native::Str(natives.runtime.1),
            InteropProperty::Vendor => int(vendor.0),
            InteropProperty::VendorName => Native::Str(vendor.1),
            InteropProperty::DeviceNum => int(device.number()),
            InteropProperty::DeviceName => Native::Str(device.name()),
            InteropProperty::Platform => natives.platform.ok_or(InteropRc::NoValue)?,
            InteropProperty::Device => natives.device,
            InteropProperty::DeviceContext => natives.context,
            InteropProperty::Targetsync => natives.queue,
        })
    }
}

/// OpenMP's `omp_ipr_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InteropProperty {
    /// The foreign runtime's number: 2 for CUDA's driver API, 3 for OpenCL, 6 for Level Zero.
    FrId,
    /// `"cuda_driver"`, `"opencl"` or `"level_zero"`.
    FrName,
    /// 1 for AMD, 8 for Intel, 11 for NVIDIA, and otherwise 0.
    Vendor,
    /// The vendor's name, in lower case.
    VendorName,
    /// The OpenMP device number.
    DeviceNum,
    /// A `cl_platform_id` or a `ze_driver_handle_t`.
    Platform,
    /// A `cl_device_id`, a `ze_device_handle_t`, or a `CUdevice`, which is an integer.
    Device,
    /// A `cl_context`, a `ze_context_handle_t` or a `CUcontext`.
    DeviceContext,
    /// A `cl_command_queue`, a `CUstream`, or an immediate `ze_command_list_handle_t`. No other
    /// thread may use the device during a call that appends to that list.
    Targetsync,
    /// The one property beyond OpenMP's.
    DeviceName,
}

/// OpenMP's `omp_irc_*`: why a property gave no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InteropRc {
    /// This device's driver has no such thing.
    NoValue,
    /// The interop object is the host's, which has no properties.
    Empty,
    /// It is an integer: call [`omp_get_interop_int`].
    TypeInt,
    /// It is a handle: call [`omp_get_interop_ptr`].
    TypePtr,
    /// It is a string: call [`omp_get_interop_str`].
    TypeStr,
}

impl InteropRc {
    fn description(self) -> &'static str {
        match self {
            Self::NoValue => "this device's driver has no such property",
            Self::Empty => "the interop object is empty, because it is for the host",
            Self::TypeInt => "the property is an integer: use omp_get_interop_int",
            Self::TypePtr => "the property is a pointer: use omp_get_interop_ptr",
            Self::TypeStr => "the property is a string: use omp_get_interop_str",
        }
    }

    fn for_type_of(value: Native) -> Self {
        match value {
            Native::Int(..) => Self::TypeInt,
            Native::Ptr(..) => Self::TypePtr,
            Native::Str(_) => Self::TypeStr,
        }
    }
}

impl fmt::Display for InteropRc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.description())
    }
}

impl std::error::Error for InteropRc {}

/// How many properties there are beyond OpenMP's own.
pub fn omp_get_num_interop_properties(interop: &Interop) -> usize {
    usize::from(interop.get(InteropProperty::DeviceName).is_ok())
}

/// The value of a property that is an integer.
pub fn omp_get_interop_int(interop: &Interop, property: InteropProperty) -> Answer<usize> {
    match interop.get(property)? {
        Native::Int(number, _) => Ok(number),
        other => Err(InteropRc::for_type_of(other)),
    }
}

/// The value of a property that is a handle.
pub fn omp_get_interop_ptr(interop: &Interop, property: InteropProperty) -> Answer<*mut c_void> {
    match interop.get(property)? {
        Native::Ptr(address, _) => Ok(ptr::with_exposed_provenance_mut(address)),
        other => Err(InteropRc::for_type_of(other)),
    }
}

/// The value of a property that is a string.
pub fn omp_get_interop_str(interop: &Interop, property: InteropProperty) -> Answer<&'static str> {
    match interop.get(property)? {
        Native::Str(text) => Ok(text),
        other => Err(InteropRc::for_type_of(other)),
    }
}

/// OpenMP's name for a property, such as `"device_context"`.
pub fn omp_get_interop_name(_: &Interop, property: InteropProperty) -> &'static str {
    match property {
        InteropProperty::FrId => "fr_id",
        InteropProperty::FrName => "fr_name",
        InteropProperty::Vendor => "vendor",
        InteropProperty::VendorName => "vendor_name",
        InteropProperty::DeviceNum => "device_num",
        InteropProperty::Platform => "platform",
        InteropProperty::Device => "device",
        InteropProperty::DeviceContext => "device_context",
        InteropProperty::Targetsync => "targetsync",
        InteropProperty::DeviceName => "device_name",
    }
}

/// A property's type in C, such as `"CUstream"`, if it has a value.
pub fn omp_get_interop_type_desc(
    interop: &Interop,
    property: InteropProperty,
) -> Option<&'static str> {
    Some(match interop.get(property).ok()? {
        Native::Int(_, name) | Native::Ptr(_, name) => name,
        Native::Str(_) => "const char *",
    })
}

/// What a return code means.
pub fn omp_get_interop_rc_desc(_: &Interop, code: InteropRc) -> &'static str {
    code.description()
}
