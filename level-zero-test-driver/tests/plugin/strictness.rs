//! Shows that the driver and the validation layer notice what they are there to notice.

use std::ffi::c_void;
use std::os::unix::process::ExitStatusExt;
use std::ptr::{null, null_mut};

use level_zero_sys::*;
use level_zero_test_driver::BROKEN_RULE;

use crate::{case, child, on_cards, printed};

/// Calls a function whose last parameter is its result.
macro_rules! made {
    ($api:ident.$function:ident($($argument:expr),*)) => {{
        let mut result = std::mem::zeroed();
        assert_eq!(($api.$function)($($argument,)* &raw mut result), ZE_RESULT_SUCCESS);
        result
    }};
}

/// A list, a word of each kind of memory, and two events.
struct Bench {
    api: Api,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    list: ze_command_list_handle_t,
    on_host: *mut c_void,
    on_device: *mut c_void,
    events: [ze_event_handle_t; 2],
}

impl Bench {
    fn new() -> Self {
        let api = Api::load().unwrap();
        // SAFETY: each call is given live handles and whole descriptions.
        unsafe {
            assert_eq!((api.zeInit)(0), ZE_RESULT_SUCCESS);
            let driver = made!(api.zeDriverGet(&mut 1));
            let mut device = made!(api.zeDeviceGet(driver, &mut 1));
            let context = made!(api.zeContextCreate(driver, &Default::default()));
            let queue = ze_command_queue_desc_t {
                mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
                ..Default::default()
            };
            let pool = ze_event_pool_desc_t {
                flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                count: 2,
                ..Default::default()
            };
            let pool = made!(api.zeEventPoolCreate(context, &pool, 1, &mut device));
            let event = |index| ze_event_desc_t {
                index,
                signal: ZE_EVENT_SCOPE_FLAG_HOST,
                ..Default::default()
            };
            let list = made!(api.zeCommandListCreateImmediate(context, device, &queue));
            (api.zeCommandListReset)(list);
            Self {
                list,
                on_host: made!(api.zeMemAllocHost(context, &Default::default(), 4, 4)),
                on_device: made!(api.zeMemAllocDevice(context, &Default::default(), 4, 4, device)),
                events: [0, 1].map(|index| made!(api.zeEventCreate(pool, &event(index)))),
                api,
                context,
                device,
            }
        }
    }

    /// Appends a fill of `bytes` ones, which signals the first event.
    fn fill(&self, to: *mut c_void, bytes: usize) {
        let (fill, one) = (
            self.api.zeCommandListAppendMemoryFill,
            [1u8].as_ptr().cast(),
        );
        // SAFETY: this driver checks the range.
        unsafe { fill(self.list, to, one, 1, bytes, self.events[0], 0, null_mut()) };
    }

    fn misuse(&self, how: &str) {
        let Self { api, context, .. } = *self;
        // SAFETY: this driver ends the process before it does anything that is undefined.
        unsafe {
            match how {
                "did not allocate" => self.fill([0u8; 4].as_mut_ptr().cast(), 4),
                "past the end" => self.fill(self.on_device, 5),
                "was not reset" => (0..2).for_each(|_| self.fill(self.on_device, 4)),
                "nothing will signal" => _ = (api.zeEventHostSynchronize)(self.events[0], u64::MAX),
                "a leak" => {
                    let about = ze_module_desc_t {
                        inputSize: 1,
                        pInputModule: c"".as_ptr().cast(),
                        pBuildFlags: null(),
                        ..Default::default()
                    };
                    let (module, log) = (&mut Default::default(), &mut Default::default());
                    (api.zeModuleCreate)(context, self.device, &about, module, log);
                }
                _ => {
                    self.fill(self.on_device, 4);
                    match how {
                        "memory was freed" => (api.zeMemFree)(context, self.on_device),
                        "an event was reset" => (api.zeEventHostReset)(self.events[0]),
                        _ => (api.zeCommandListDestroy)(self.list),
                    };
                }
            }
        }
    }
}

#[test]
fn undefined_behaviour_and_leaks_end_the_process() {
    if let Some(how) = case() {
        return Bench::new().misuse(&how);
    }
    for how in [
        "did not allocate",
        "past the end",
        "was not reset",
        "nothing will signal",
        "a leak",
        "memory was freed",
        "an event was reset",
        "a list was destroyed",
    ] {
        let text = printed(&mut child(how), BROKEN_RULE);
        assert!(text.contains(how), "{text}");
    }
}

/// A regular list with a fill, which is then misused.
fn misuse_a_regular_list(mut bench: Bench, how: &str) {
    let Bench {
        api,
        context,
        device,
        ..
    } = bench;
    let about = ze_command_queue_desc_t {
        mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        ordinal: u32::from(how == "for other engines"),
        ..Default::default()
    };
    let others = ze_command_list_desc_t::default();
    // SAFETY: this driver ends the process before it does anything that is undefined.
    unsafe {
        let queue = made!(api.zeCommandQueueCreate(context, device, &about));
        let fence = made!(api.zeFenceCreate(queue, &Default::default()));
        let mut list = made!(api.zeCommandListCreate(context, device, &others));
        bench.list = list;
        bench.fill(bench.on_device, 4);
        if how != "while open" {
            (api.zeCommandListClose)(list);
        }
        match how {
            "a closed list" => bench.fill(bench.on_device, 4),
            "has been destroyed" => _ = (api.zeMemFree)(context, bench.on_device),
            "nothing will signal" => _ = (api.zeFenceHostSynchronize)(fence, u64::MAX),
            _ => {}
        }
        (api.zeCommandQueueExecuteCommandLists)(queue, 1, &mut list, fence);
        // The list's last event doesn't show that the device has left it.
        (api.zeEventHostSynchronize)(bench.events[0], u64::MAX);
        match how {
            "a list was destroyed" => (api.zeCommandListDestroy)(list),
            "a fence was reset" => (api.zeFenceReset)(fence),
            "before its fences" => (api.zeCommandQueueDestroy)(queue),
            "a fence was not reset" | "an event was not reset" => {
                (api.zeFenceHostSynchronize)(fence, u64::MAX)
            }
            _ => ZE_RESULT_SUCCESS,
        };
        if how != "an event was not reset" {
            (api.zeEventHostReset)(bench.events[0]);
        }
        (api.zeCommandQueueExecuteCommandLists)(queue, 1, &mut list, fence);
    }
}

#[test]
fn the_rules_of_regular_lists_are_enforced() {
    if let Some(how) = case() {
        return misuse_a_regular_list(Bench::new(), &how);
    }
    for how in [
        "for other engines",
        "while open",
        "a closed list",
        "has been destroyed",
        "nothing will signal",
        "a list was destroyed",
        "a fence was reset",
        "before its fences",
        "a fence was not reset",
        "an event was not reset",
        "submitted again",
    ] {
        // The loader's own check would refuse some of these first.
        let text = printed(
            child(how).env_remove("ZE_ENABLE_HANDLE_LIFETIME"),
            BROKEN_RULE,
        );
        assert!(text.contains(how), "{text}");
    }
}

#[test]
fn the_host_cannot_touch_device_memory() {
    if case().is_some() {
        // SAFETY: the page has no access, so this ends the process.
        unsafe { Bench::new().on_device.cast::<u8>().read_volatile() };
        return;
    }
    let status = child("read").output().unwrap().status;
    assert_eq!(status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn a_command_runs_only_when_something_waits_for_it() {
    on_cards(&["pvc"], |_| run_two_commands(Bench::new()));
}

fn run_two_commands(bench: Bench) {
    let Bench { api, list, .. } = bench;
    let ([mut filled, passed], word) = (bench.events, bench.on_host.cast::<u32>());
    bench.fill(bench.on_host, 4);
    // SAFETY: the handles are live, and the host may read its own memory.
    unsafe {
        let (to, from) = (bench.on_device, bench.on_host);
        (api.zeCommandListAppendMemoryCopy)(list, to, from, 4, passed, 0, null_mut());
        (api.zeEventHostSynchronize)(passed, u64::MAX);
        assert_eq!(word.read(), 0xA5A5_A5A5);
        (api.zeEventHostReset)(passed);
        (api.zeCommandListAppendBarrier)(list, passed, 1, &mut filled);
        (api.zeEventHostSynchronize)(passed, u64::MAX);
        assert_eq!(word.read(), 0x0101_0101);
    }
}

#[test]
fn the_validation_layer_is_on() {
    on_cards(&["pvc"], |_| offend_the_layer(Bench::new()));
}

fn offend_the_layer(Bench { api, events, .. }: Bench) {
    // SAFETY: the layer refuses the null pointer, and the handle that is gone.
    unsafe {
        let result = (api.zeDriverGet)(null_mut(), null_mut());
        assert_eq!(result, ZE_RESULT_ERROR_INVALID_NULL_POINTER);
        let results = [(); 2].map(|()| (api.zeEventDestroy)(events[0]));
        let expected = [ZE_RESULT_SUCCESS, ZE_RESULT_ERROR_INVALID_NULL_HANDLE];
        assert_eq!(results, expected);
    }
}
