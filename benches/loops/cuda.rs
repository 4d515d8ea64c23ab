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

#[derive(Clone)]
pub struct Cuda {
    pub stream: Arc<CudaStream>,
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
        })
    }

    /// What the commands that `submit` puts on the stream take, by the device's clock. They run
    /// twice, so that the device is busy while the host prepares the timed ones.
    pub fn time(&self, mut submit: impl FnMut() -> Result<()>) -> Result<Duration> {
        let event = || {
            let context = self.stream.context();
            context.new_event(Some(CUevent_flags::CU_EVENT_DEFAULT))
        };
        let (start, end) = (event()?, event()?);
        submit()?;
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
        // SAFETY: the text is PTX that defines this kernel, and the module is never unloaded.
        let kernel = unsafe {
            let module = result::module::load_data(INCREMENT.as_ptr().cast())?;
            result::module::get_function(module, c"increment".into())?
        };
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
