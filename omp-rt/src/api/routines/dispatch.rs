//! What `#[omp(dispatch)]` and `#[declare_variant]` expand to.
//!
//! A dispatch leaves an offer for the function that it calls, which takes it on entry and chooses a
//! variant. So a call site needs to know nothing about its callee's variants.

use std::cell::Cell;

use omp_compiler::{DeviceClass, Location, Vendor};

use super::{DevicePtr, Interop};
use crate::base::choices::DEVICE;
use crate::base::error::{Error, Result};
use crate::data::View;
use crate::device::tasks::{self, Access};
use crate::device::{Device, select};
use crate::mapping::host::{Foreign, Use, announce, lend_to_foreign};
use crate::mapping::{Item, check_device_pointer};

thread_local!(static OFFER: Cell<Option<Offer>> = const { Cell::new(None) });

/// One run of a dispatch. Until it is dropped, its device is the thread's default.
pub struct Dispatch {
    offer: Offer,
    allows_variants: bool,
    outer: (Option<Offer>, Option<usize>),
    depend: Vec<Access>,
}

/// What a base function chooses its variant by.
#[derive(Clone, Copy)]
pub struct Offer {
    callee: &'static str,
    location: Location,
    device: Option<&'static Device>,
}

impl Dispatch {
    pub fn new(
        location: Location,
        callee: &'static str,
        number: Option<usize>,
        objections: &[bool],
        depend: &[Access],
    ) -> Result<Self> {
        let device = select(number)
            .map_err(|error| error.context(location))?
            .device();
        tasks::wait_for(depend)?;
        let dispatch = Self {
            offer: Offer {
                callee,
                location,
                device,
            },
            allows_variants: !objections.contains(&true),
            outer: (OFFER.get(), DEVICE.replace(number.or(DEVICE.get()))),
            depend: depend.to_vec(),
        };
        dispatch.resume();
        Ok(dispatch)
    }

    /// Withdraws the offer while an argument is worked out, which may call the same function.
    pub fn pause(&self) {
        OFFER.set(None);
    }

    pub fn resume(&self) {
        OFFER.set(self.allows_variants.then_some(self.offer));
    }

    /// Waits for what the callee left in the device's queue, or else makes a task of it.
    pub fn finish(&self, nowait: bool) -> Result<()> {
        match self.offer.device {
            Some(device) if nowait && device.has_async_queues() => {
                tasks::follow_queue(device, self.depend.clone())
            }
            Some(device) => device.wait(),
            None => Ok(()),
        }
    }
}

impl Drop for Dispatch {
    fn drop(&mut self) {
        OFFER.set(self.outer.0);
        DEVICE.set(self.outer.1);
    }
}

impl Offer {
    /// The offer, if a dispatch is calling the function `name`.
    pub fn take(name: &str) -> Option<Self> {
        OFFER
            .get()
            .filter(|offer| offer.callee == name)
            .and_then(|_| OFFER.take())
    }

    /// Whether the device has a trait of a `match` clause, such as `gpu` of `kind(gpu)`.
    pub fn has(&self, word: &str) -> bool {
        let Some(device) = self.device else {
            return matches!(word, "any" | "host" | "cpu");
        };
        let target = device.target();
        match word {
            "any" | "nohost" => true,
            "cpu" => target.class == DeviceClass::Cpu,
            "gpu" => target.class == DeviceClass::Gpu,
            "amd" => target.vendor == Vendor::Amd,
            "intel" => target.vendor == Vendor::Intel,
            "nvidia" => matches!(target.vendor, Vendor::Nvidia { .. }),
            plugin => device.plugin().eq_ignore_ascii_case(plugin),
        }
    }

    /// For `need_device_ptr`.
    pub fn device_ptr(&self, name: &'static str, mut view: View<'_>) -> Result<DevicePtr> {
        if self.device.is_none() {
            check_device_pointer(None, &Item::implicit(name, view.reborrow()))
                .map_err(|error| error.context(self.location))?;
        }
        self.lend(Foreign::Call, name, view.reborrow())?;
        DevicePtr::find(self.device, view)?.ok_or_else(|| {
            Error::new(format!(
                "{}: the variant of `{}` needs `{name}` on the device, but it is not all mapped: \
                 put the dispatch inside a `#[target_data]` that maps it",
                self.location, self.callee
            ))
        })
    }

    /// After the variant, for each such parameter that it may have written.
    pub fn returned(&self, name: &'static str, view: View<'_>) -> Result<()> {
        self.lend(Foreign::Return, name, view)
    }

    /// Before the base function, for each such parameter that it uses on the host.
    pub fn fall_back(&self, name: &'static str, view: View<'_>) -> Result<()> {
        let usage = if view.is_mutable() {
            Use::Exposed
        } else {
            Use::Read
        };
        announce(usage, name, view, None, self.location)
    }

    fn lend(&self, stage: Foreign, name: &'static str, view: View<'_>) -> Result<()> {
        let mut item = Item::implicit(name, view);
        let lend = |device| lend_to_foreign(device, stage, &mut item, self.location);
        (self.device.map_or(Ok(()), lend)).map_err(|error| error.context(self.location))
    }

    /// For `append_args(interop(..))`.
    pub fn interop(&self) -> Result<Interop> {
        Interop::on(self.device).map_err(|error| error.context(self.location))
    }
}
