//! Allocations, copies and fills.

use crate::{assert_contains, device, download_bytes};

/// Has no period that a misplaced chunk could hide in.
fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = Vec::with_capacity(bytes + 8);
    for n in 1..=bytes.div_ceil(8) as u64 {
        noise.extend_from_slice(&n.wrapping_mul(0x9E37_79B9_7F4A_7C15).to_le_bytes());
    }
    noise.truncate(bytes);
    noise
}

#[test]
fn copies_of_every_size_arrive_whole_at_their_offset() {
    // Around each size at which a copy is cut into more chunks or shared among more threads.
    for bytes in [
        0,
        1,
        4097,
        1 << 18,
        (1 << 18) + 1,
        (8 << 20) - 1,
        (8 << 20) + 1,
        (70 << 20) + 13,
    ] {
        let data = noise(bytes);
        let buffer = device().allocate(bytes + 8).unwrap();
        device().zero(&buffer, 0, bytes + 8).unwrap();
        device().write(&buffer, 3, &data).unwrap();
        assert!(
            download_bytes(&buffer) == [&[0; 3], &data[..], &[0; 5]].concat(),
            "{bytes} bytes"
        );
        let mut tail = vec![0; bytes - bytes / 3];
        device().read(&buffer, 3 + bytes / 3, &mut tail).unwrap();
        assert!(tail == data[bytes / 3..], "{bytes} bytes");
    }
}

#[test]
fn the_source_of_a_write_is_free_on_return() {
    let mut data = vec![0; 1 << 20];
    let buffers = [1, 2, 3, 4, 5].map(|value| {
        let buffer = device().allocate(data.len()).unwrap();
        data.fill(value);
        device().write(&buffer, 0, &data).unwrap();
        (buffer, value)
    });
    for (buffer, value) in buffers {
        assert!(download_bytes(&buffer) == vec![value; data.len()]);
    }
}

#[test]
fn a_fill_clears_exactly_its_range() {
    let buffer = device().allocate(256).unwrap();
    for (offset, bytes) in [
        (0, 256),
        (1, 7),
        (2, 6),
        (4, 100),
        (16, 3),
        (64, 128),
        (255, 1),
    ] {
        let mut expected = [0xFF; 256];
        device().write(&buffer, 0, &expected).unwrap();
        device().zero(&buffer, offset, bytes).unwrap();
        expected[offset..offset + bytes].fill(0);
        assert_eq!(download_bytes(&buffer), expected);
    }
}

#[test]
fn an_impossible_allocation_is_an_error_and_the_next_works() {
    let attempt = device().allocate(1 << 50);
    assert_contains(
        &attempt.unwrap_err().to_string(),
        &[device().name(), " failed with "],
    );
    assert_eq!(crate::download(&crate::upload(&[7])), [7]);
}
