//! Trait objects.

use std::sync::Arc;

use omp_offload::prelude::*;

use crate::data_support::assert_refused_on_device;

#[declare_target]
trait Paint: Send + Sync {
    fn shade(&self, depth: i32) -> i32;
}

#[declare_target]
struct Flat(i32);

#[declare_target]
struct Ramp {
    stops: Vec<i32>,
}

#[declare_target]
impl Paint for Flat {
    fn shade(&self, _: i32) -> i32 {
        self.0
    }
}

#[declare_target]
impl Paint for Ramp {
    fn shade(&self, depth: i32) -> i32 {
        self.stops[depth as usize % self.stops.len()]
    }
}

#[declare_target]
struct Hit<'a> {
    depth: i32,
    paint: &'a dyn Paint,
}

#[declare_target]
trait Body: Sync {
    fn hit(&self, x: i32) -> Option<Hit<'_>>;

    fn colour(&self, x: i32) -> i32 {
        self.hit(x).map_or(-1, |hit| hit.paint.shade(hit.depth))
    }
}

#[declare_target]
struct Span {
    ends: (i32, i32),
    paint: Arc<dyn Paint>,
}

#[declare_target]
struct Moved {
    by: i32,
    inner: Box<dyn Body>,
}

#[declare_target]
struct Group(Vec<Box<dyn Body>>);

#[declare_target]
impl Body for Span {
    fn hit(&self, x: i32) -> Option<Hit<'_>> {
        (self.ends.0 <= x && x < self.ends.1).then(|| Hit {
            depth: x - self.ends.0,
            paint: self.paint.as_ref(),
        })
    }
}

#[declare_target]
impl Body for Moved {
    fn hit(&self, x: i32) -> Option<Hit<'_>> {
        self.inner.hit(x - self.by)
    }
}

#[declare_target]
impl Body for Group {
    fn hit(&self, x: i32) -> Option<Hit<'_>> {
        let mut nearest: Option<Hit<'_>> = None;
        for body in &self.0 {
            if let Some(hit) = body.hit(x)
                && nearest.as_ref().is_none_or(|own| hit.depth < own.depth)
            {
                nearest = Some(hit);
            }
        }
        nearest
    }
}

#[offload]
fn draw(body: &dyn Body) {
    let mut out = vec![0; 100];
    #[target(teams, distribute, parallel_for)]
    for x in 0..100 {
        out[x] = body.colour(x as i32);
    }
    assert_eq!(out, Vec::from_iter((0..100).map(|x| body.colour(x))));
}

#[test]
fn objects_hold_and_return_other_objects() {
    let flat: Arc<dyn Paint> = Arc::new(Flat(77));
    let ramp: Arc<dyn Paint> = Arc::new(Ramp {
        stops: vec![1, 2, 3, 4, 5],
    });
    let span = |ends, paint: &Arc<dyn Paint>| -> Box<dyn Body> {
        Box::new(Span {
            ends,
            paint: Arc::clone(paint),
        })
    };
    draw(&*span((3, 40), &ramp));
    draw(&Group(Vec::new()));
    draw(&Group(vec![span((0, 30), &flat), span((20, 60), &ramp)]));
    let inner = Box::new(Group(vec![span((0, 9), &ramp), span((5, 20), &flat)]));
    draw(&Group(vec![
        span((10, 70), &ramp),
        Box::new(Moved { by: 60, inner }),
    ]));
}

#[declare_target]
trait Named {
    fn tag(&self) -> u8;
}

#[declare_target]
trait Filter<T>: Named + Send + Sync {
    type Out;

    fn feed(&mut self, value: T) -> Self::Out;
}

#[declare_target]
struct Total(u32);

#[declare_target]
struct Latest([u32; 2]);

#[declare_target]
impl Named for Total {
    fn tag(&self) -> u8 {
        1
    }
}

#[declare_target]
impl Named for Latest {
    fn tag(&self) -> u8 {
        2
    }
}

#[declare_target]
impl Filter<u32> for Total {
    type Out = u32;

    fn feed(&mut self, value: u32) -> u32 {
        self.0 += value;
        self.0
    }
}

#[declare_target]
impl Filter<u32> for Latest {
    type Out = u32;

    fn feed(&mut self, value: u32) -> u32 {
        self.0 = [value, self.0[0]];
        self.0[1]
    }
}

#[test]
#[offload]
fn objects_change_and_have_parameters_and_supertraits() {
    let make = |i: u32| -> Box<dyn Filter<u32, Out = u32>> {
        match i % 3 {
            0 => Box::new(Total(i)),
            _ => Box::new(Latest([i, 0])),
        }
    };
    let [mut filters, mut serial] = [(); 2].map(|()| Vec::from_iter((0..40).map(make)));
    for value in [5, 8] {
        let mut out = vec![(0, 0); 40];
        #[target(teams, distribute, parallel_for)]
        for (filter, out) in filters.iter_mut().zip(&mut out) {
            *out = (filter.tag(), filter.feed(value));
        }
        let expected = serial.iter_mut().map(|own| (own.tag(), own.feed(value)));
        assert_eq!(out, Vec::from_iter(expected));
    }
}

#[declare_target]
fn tag_of(named: &dyn Named) -> u8 {
    named.tag() * 10
}

agree! {
    fn device_code_makes_objects(n in 0..4u32) {
        let (total, latest) = (Total(n), Latest([n, n]));
        let chosen: &dyn Named = if n % 2 == 0 { &total } else { &latest };
        (chosen.tag(), tag_of(&latest), (&total as &dyn Named).tag())
    }
}

struct Clock;

impl Body for Clock {
    fn hit(&self, _: i32) -> Option<Hit<'_>> {
        None
    }
}

#[test]
fn an_impl_that_a_device_lacks_is_named() {
    assert_refused_on_device(&["Clock`", "put `#[declare_target]` on that impl"], || {
        draw(&Group(vec![Box::new(Clock)]));
    });
}

#[declare_target]
trait Weight: Sync {
    fn weight(&self) -> u32;
}

#[declare_target]
impl Weight for Total {
    fn weight(&self) -> u32 {
        self.0
    }
}

impl Weight for Box<dyn Weight> {
    fn weight(&self) -> u32 {
        (**self).weight() + 100
    }
}

#[test]
#[offload]
fn an_impl_for_the_pointer_is_not_passed_over() {
    let boxes: Vec<Box<dyn Weight>> = vec![Box::new(Total(1))];
    assert_refused_on_device(&["has an impl of that trait itself"], || {
        let mut out = vec![0];
        #[target(teams, distribute, parallel_for)]
        for i in 0..1 {
            out[i] = boxes[i].weight();
        }
        assert_eq!(out, [101]);
    });
}
