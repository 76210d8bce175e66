//! Repeats measurements, so that the machine's moods hit all contenders alike.

/// The median of `measure` for each contender. Every round takes them in a new order, and a first
/// round, which fills the caches, is not counted.
pub fn medians<T, const N: usize>(
    rounds: usize,
    contenders: &[T; N],
    mut measure: impl FnMut(&T) -> f64,
) -> [f64; N] {
    let mut samples = [const { Vec::new() }; N];
    let mut order: Vec<_> = (0..N).collect();
    for _ in 0..=rounds {
        fastrand::shuffle(&mut order);
        for &index in &order {
            samples[index].push(measure(&contenders[index]));
        }
    }
    samples.map(|mut samples| median(&mut samples[1..]))
}

fn median(samples: &mut [f64]) -> f64 {
    samples.sort_by(f64::total_cmp);
    (samples[(samples.len() - 1) / 2] + samples[samples.len() / 2]) / 2.0
}

/// The median and the largest.
pub fn spread(samples: impl Iterator<Item = f64>) -> [f64; 2] {
    let mut samples: Vec<_> = samples.collect();
    [median(&mut samples), samples[samples.len() - 1]]
}
