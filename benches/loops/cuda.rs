//! What NVIDIA's driver does with no OpenMP in the way.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::sys::{self, CUevent_flags};
use cudarc::driver::{CudaContext, CudaStream, DevicePtr, result};

use crate::frame::Result;

/// `x[thread] += 1.0`
const INCREMENT: &CStr = c"
.version 6.0
.target sm_50
.address_size 64
.visible .entry increment(.param .u64 x) {
    .reg .b32 %thread;
    .reg .f32 %value;
    .reg .b64 %start, %offset, %address;
    ld.param.u64 %start, [x];
    mov.u32 %thread, %tid.x;
    mul.wide.u32 %offset, %thread, 4;
    add.u64 %address, %start, %offset;
    ld.f32 %value, [%address];
    add.f32 %value, %value, 1.0;
    st.f32 [%address], %value;
    ret;
}";

/// Does nothing for 200,000 cycles.
const IDLE: &CStr = c"
.version 6.0
.target sm_50
.address_size 64
.visible .entry idle() {
    .reg .pred %waits;
    .reg .b64 %now, %end;
    mov.u64 %end, %clock64;
    add.u64 %end, %end, 200000;
again:
    mov.u64 %now, %clock64;
    setp.lt.u64 %waits, %now, %end;
    @%waits bra again;
    ret;
}";

#[derive(Clone)]
pub struct Cuda {
    pub stream: Arc<CudaStream>,
    idle: sys::CUfunction,
}

/// # Safety
/// `text` is PTX that defines this kernel.
unsafe fn load(text: &CStr, name: &CStr) -> Result<sys::CUfunction> {
    // SAFETY: the caller's promise. The module is never unloaded.
    unsafe {
        let module = result::module::load_data(text.as_ptr().cast())?;
        Ok(result::module::get_function(module, name.into())?)
    }
}

impl Cuda {
    pub fn new() -> Result<Self> {
        // SAFETY: loading NVIDIA's library runs only its own initialisers.
        if !unsafe { sys::is_culib_present() } {
            return Err("the peers need libcuda on the library path".into());
        }
        let context = CudaContext::new(0)?;
        // SAFETY: there is only one stream, so nothing needs ordering between streams.
        unsafe { context.disable_event_tracking() };
        Ok(Self {
            stream: context.new_stream()?,
            // SAFETY: the text defines it.
            idle: unsafe { load(IDLE, c"idle") }?,
        })
    }

    /// Keeps a stream waiting while the host prepares what is to be timed. An idle stream would
    /// start its clock at once, and count that work too.
    ///
    /// # Safety
    /// The stream is live, and of the first GPU's primary context.
    pub unsafe fn hold(&self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: the caller vouches for the stream, and the kernel takes nothing.
        Ok(unsafe { result::launch_kernel(self.idle, (1, 1, 1), (1, 1, 1), 0, stream, &mut []) }?)
    }

    /// What the commands that `submit` puts on the stream take, by the device's clock.
    pub fn time(&self, submit: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let event = || {
            let context = self.stream.context();
            context.new_event(Some(CUevent_flags::CU_EVENT_DEFAULT))
        };
        let (start, end) = (event()?, event()?);
        // SAFETY: it is our own stream.
        unsafe { self.hold(self.stream.cu_stream()) }?;
        start.record(&self.stream)?;
        submit()?;
        end.record(&self.stream)?;
        Ok(Duration::from_secs_f32(start.elapsed_ms(&end)? / 1e3))
    }

    /// A copy inside the device that reads and writes `traffic` bytes in all.
    pub fn device_copy(self, traffic: usize) -> Result<impl FnMut() -> Result<Duration>> {
        let source = crate::frame::random(traffic / 16, 0, f64::to_bits);
        let source = self.stream.clone_htod(&source)?;
        let mut copy = source.try_clone()?;
        Ok(move || self.time(|| Ok(self.stream.memcpy_dtod(&source, &mut copy)?)))
    }

    /// A copy to the device from pinned memory, and one back.
    pub fn pinned_round_trip(self, bytes: usize) -> Result<impl FnMut() -> Result<Duration>> {
        // SAFETY: the memory is filled before it is read.
        let mut host = unsafe {
            self.stream
                .context()
                .alloc_pinned_with_flags::<u8>(bytes, 0)
        }?;
        host.as_mut_slice()?.fill(1);
        let mut device = self.stream.alloc_zeros::<u8>(bytes)?;
        Ok(move || {
            let start = Instant::now();
            self.stream.memcpy_htod(&host, &mut device)?;
            self.stream.memcpy_dtoh(&device, &mut host)?;
            self.stream.synchronize()?;
            Ok(start.elapsed())
        })
    }

    /// `cuLaunchKernel` of one block that adds 1 to `length` numbers, and `cuStreamSynchronize`.
    pub fn launch_and_wait(self, length: u32) -> Result<impl FnMut() -> Result<Duration>> {
        let data = self.stream.alloc_zeros::<f32>(length as usize)?;
        // SAFETY: the text defines it.
        let kernel = unsafe { load(INCREMENT, c"increment") }?;
        Ok(move || {
            let (mut address, _) = data.device_ptr(&self.stream);
            let mut arguments = [(&raw mut address).cast()];
            let (arguments, stream) = (arguments.as_mut_ptr(), self.stream.cu_stream());
            let start = Instant::now();
            // SAFETY: the kernel takes one address, and each thread touches one element there.
            unsafe {
                sys::cuLaunchKernel(
                    kernel,
                    1,
                    1,
                    1,
                    length,
                    1,
                    1,
                    0,
                    stream,
                    arguments,
                    null_mut(),
                )
                .result()?;
                sys::cuStreamSynchronize(stream).result()?;
            }
            Ok(start.elapsed())
        })
    }
}
