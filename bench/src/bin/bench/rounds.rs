//! Repeats measurements, so that the machine's moods hit all contenders alike.

/// The median of `measure` for each contender.
pub fn medians<T, const N: usize>(
    rounds: usize,
    contenders: &[T; N],
    measure: impl FnMut(&T) -> f64,
) -> [f64; N] {
    samples(rounds, contenders, measure).map(|mut samples| median(&mut samples))
}

/// What `measure` gives for each contender in each round. Every round takes them in a new order,
/// and a first round, which fills the caches, is not counted.
pub fn samples<T, const N: usize>(
    rounds: usize,
    contenders: &[T; N],
    mut measure: impl FnMut(&T) -> f64,
) -> [Vec<f64>; N] {
    let mut samples = [const { Vec::new() }; N];
    let mut order: Vec<_> = (0..N).collect();
    for _ in 0..=rounds {
        fastrand::shuffle(&mut order);
        for &index in &order {
            samples[index].push(measure(&contenders[index]));
        }
    }
    samples.map(|mut samples| samples.split_off(1))
}

/// A figure, and how sure it is.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    /// For a median, its 95 % confidence interval, by the sign test.
    pub interval: Option<[f64; 2]>,
}

impl From<f64> for Estimate {
    fn from(value: f64) -> Self {
        Self {
            value,
            interval: None,
        }
    }
}

impl Estimate {
    pub fn of(samples: impl Iterator<Item = f64>) -> Self {
        let mut samples: Vec<_> = samples.collect();
        let (value, count) = (median(&mut samples), samples.len() as f64);
        let beyond = (count / 2.0 - 0.98 * count.sqrt() - 0.5).max(0.0) as usize;
        Self {
            value,
            interval: Some([samples[beyond], samples[samples.len() - 1 - beyond]]),
        }
    }

    /// Of the rounds' own ratios, from which a slow drift of the machine's speed drops out.
    pub fn ratio(samples: &[f64], peers: &[f64]) -> Self {
        Self::of(samples.iter().zip(peers).map(|(a, b)| a / b))
    }

    /// The same for what each adds to the time of the command `alone`.
    pub fn added_ratio(samples: &[f64], peers: &[f64], alone: &[f64]) -> Self {
        let alone = median(&mut alone.to_vec());
        Self::of(
            samples
                .iter()
                .zip(peers)
                .map(|(a, b)| (a - alone) / (b - alone)),
        )
    }
}

/// Leaves them sorted.
pub fn median(samples: &mut [f64]) -> f64 {
    samples.sort_by(f64::total_cmp);
    (samples[(samples.len() - 1) / 2] + samples[samples.len() / 2]) / 2.0
}

/// The median and the largest.
pub fn spread(samples: impl Iterator<Item = f64>) -> [f64; 2] {
    let mut samples: Vec<_> = samples.collect();
    [median(&mut samples), samples[samples.len() - 1]]
}
