//! The CPU OpenCL runtime that builds and runs the kernels. It can reach all of the host's memory.

use std::ptr::null;
use std::sync::LazyLock;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_CPU, Device, get_all_devices};
use opencl3::kernel::{Kernel, set_kernel_arg};
use opencl3::program::Program;

use crate::cards::CARD;
use crate::control::broken;
use crate::memory::pointer;

static DEVICE: LazyLock<Device> = LazyLock::new(|| {
    let found = get_all_devices(CL_DEVICE_TYPE_CPU).unwrap_or_default();
    let first = found.first().copied().map(Device::new);
    first
        .unwrap_or_else(|| broken("there is no CPU OpenCL runtime: use scripts/with-device level0"))
});
static CONTEXT: LazyLock<Context> = LazyLock::new(|| Context::from_device(&DEVICE).unwrap());
static QUEUE: LazyLock<CommandQueue> =
    LazyLock::new(|| CommandQueue::create_default(&CONTEXT, 0).unwrap());

/// The device's name and UUID.
pub fn identity() -> (String, [u8; 16]) {
    (DEVICE.name().unwrap(), DEVICE.uuid_khr().unwrap())
}

/// Builds SPIR-V, or else the binary that an earlier build of it gave. An error is the log.
pub fn build(
    spirv: &[u8],
    binary: Option<&[u8]>,
    options: &str,
    lock_bytes: u32,
) -> Result<Program, String> {
    let created = match binary {
        None => Program::create_from_il(&CONTEXT, spirv),
        // SAFETY: the device is the context's, and the binary is this runtime's own.
        Some(binary) => unsafe { Program::create_from_binary(&CONTEXT, &[DEVICE.id()], &[binary]) },
    };
    let mut program = created.map_err(|error| error.to_string())?;
    if let Err(error) = program.build(&[DEVICE.id()], options) {
        let log = program.get_build_log(DEVICE.id()).unwrap_or_default();
        return Err(format!("{error}: {log}"));
    }
    // The queue is made now, so that the runtime's exit handlers come before the caller's.
    LazyLock::force(&QUEUE);
    let kernel = Kernel::create(&program, program.kernel_names().split(';').next().unwrap());
    let local_bytes = kernel.unwrap().get_local_mem_size(DEVICE.id()).unwrap();
    let local_bytes = local_bytes + u64::from(lock_bytes);
    if local_bytes > CARD.local_memory_bytes.into() {
        return Err(format!("{local_bytes} bytes of local memory are too many"));
    }
    Ok(program)
}

#[derive(Clone)]
pub enum Value {
    /// The address of an allocation's storage.
    Storage(usize),
    Bytes(Vec<u8>),
}

#[derive(Clone)]
pub struct Launch {
    pub arguments: Vec<Value>,
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
}

impl Launch {
    /// # Safety
    /// The arguments fit the kernel, and their storage is live.
    pub unsafe fn run(&self, kernel: &Kernel) {
        let local = self.group_size.map(|size| size as usize);
        let global = [0, 1, 2].map(|axis| local[axis] * self.groups[axis] as usize);
        // SAFETY: the caller's promise. The driver's lock keeps other threads from the kernel.
        unsafe {
            for (index, argument) in (0..).zip(&self.arguments) {
                match argument {
                    Value::Storage(address) => {
                        let address = pointer(*address).cast();
                        kernel.set_arg_svm_pointer(index, address).unwrap()
                    }
                    Value::Bytes(bytes) => {
                        set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast())
                            .unwrap()
                    }
                }
            }
            let (kernel, global, local) = (kernel.get(), global.as_ptr(), local.as_ptr());
            let started = QUEUE.enqueue_nd_range_kernel(kernel, 3, null(), global, local, &[]);
            started.unwrap().wait().unwrap();
        }
    }
}
