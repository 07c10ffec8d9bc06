//! The numbers that IMRPhenomD was fitted with.
//!
//! Table V of Khan et al. (2016) gives each coefficient as a polynomial in η and χ − 1. At χ = 0
//! that leaves a quadratic in η, whose three terms make a row here.

use super::polynomial;

type Quadratic = [f64; 3];

/// ρ₁ to ρ₃: the inspiral's amplitude.
pub const RHO: [Quadratic; 3] = [
    [-9.88095932394e3, 2.19030440047e5, -6.58309241158e5],
    [9.44193276408e4, -2.06853661552e6, 6.13967063139e6],
    [-2.41352857201e5, 4.91528815939e6, -1.42451006408e7],
];
/// v₂: the amplitude halfway through the intermediate piece.
pub const HALFWAY_AMPLITUDE: Quadratic = [2.34348948432e-1, 3.00971193957, -1.77323981754];
/// γ₁ to γ₃: the merger's amplitude.
pub const GAMMA: [Quadratic; 3] = [
    [3.29713717249e-3, 7.06488737865e-2, -6.50413983025e-2],
    [7.99426048107e-1, -2.82004494118e-1, 1.96768973278],
    [1.32915910622, 5.53589801577e-2, -3.38642199923e-1],
];
/// σ₁ to σ₄: the inspiral's phase.
pub const SIGMA: [Quadratic; 4] = [
    [-5.01537647647e2, 6.85029972518e3, -2.05439812969e4],
    [7.29553807082e3, -1.00594245951e5, 2.71086338893e5],
    [-3.78038210327e4, 4.41472140211e5, -1.14006754427e6],
    [5.79805849374e4, -5.98866626681e5, 1.54472695399e6],
];
/// β₂ and β₃: the intermediate phase.
pub const BETA: [Quadratic; 2] = [
    [5.92629389047e-1, -1.32883606255e1, 5.12740661642],
    [-5.07555336040e-6, -2.57099592612e-5, 2.91782585223e-5],
];
/// α₂ to α₅: the merger's phase.
pub const ALPHA: [Quadratic; 4] = [
    [-4.34674548322e-3, -1.87463906740e-1, -2.35279011737e-2],
    [9.31340057787, -3.09081022813e1, -2.56152468649e2],
    [3.97018819455e-3, 9.77725397198e-1, 2.83924211947e-1],
    [1.01857963419, -2.48607464940e-1, 5.87310573126e-1],
];

/// The remnant's spin, and the fraction of the mass that is radiated, as series in η.
const FINAL_SPIN: [f64; 5] = [0.0, 3.46410161514, -4.39924730063, 9.39729218932, -13.1809499016];
const RADIATED: [f64; 5] = [0.0, 0.0559744698264, 0.580951076312, -0.960672667937, 3.35241124977];

/// The ringdown and damping frequencies of a Kerr black hole's (2, 2, 0) mode, in units of its
/// inverse mass, as LAL tabulates them, for spins from −0.02 to 0.74. Equal masses leave 0.686.
#[rustfmt::skip]
const MODE: [[f64; 2]; 39] = [
    [0.0590759, 0.0141648], [0.0594717, 0.0141588], [0.0598767, 0.0141521],
    [0.0602911, 0.0141447], [0.0607155, 0.0141366], [0.0611502, 0.0141277],
    [0.0615958, 0.0141180], [0.0620526, 0.0141074], [0.0625212, 0.0140958],
    [0.0630021, 0.0140833], [0.0634960, 0.0140698], [0.0640034, 0.0140552],
    [0.0645251, 0.0140393], [0.0650618, 0.0140223], [0.0656142, 0.0140038],
    [0.0661832, 0.0139840], [0.0667697, 0.0139625], [0.0673748, 0.0139395],
    [0.0679994, 0.0139146], [0.0686448, 0.0138878], [0.0693122, 0.0138589],
    [0.0700030, 0.0138277], [0.0707188, 0.0137940], [0.0714612, 0.0137577],
    [0.0722320, 0.0137184], [0.0730333, 0.0136759], [0.0738675, 0.0136298],
    [0.0747369, 0.0135799], [0.0756445, 0.0135256], [0.0765933, 0.0134665],
    [0.0775870, 0.0134021], [0.0786297, 0.0133316], [0.0797259, 0.0132545],
    [0.0808809, 0.0131697], [0.0821010, 0.0130764], [0.0833932, 0.0129731],
    [0.0847660, 0.0128586], [0.0862292, 0.0127309], [0.0877947, 0.0125880],
];
const SPIN_STEP: f64 = 0.02;

pub fn at<const N: usize>(fits: [Quadratic; N], eta: f64) -> [f64; N] {
    fits.map(|fit| polynomial(fit, eta))
}

/// How the merged black hole rings, in units of the binary's inverse total mass.
#[derive(Clone, Copy)]
pub struct Remnant {
    pub ringdown: f64,
    pub damping: f64,
}

impl Remnant {
    pub fn new(eta: f64) -> Self {
        // The cubic through the two rows on either side of the spin.
        let position = polynomial(FINAL_SPIN, eta) / SPIN_STEP;
        let (rows, u) = (&MODE[position as usize..][..4], position.fract());
        let weights = [
            -u * (u - 1.0) * (u - 2.0) / 6.0,
            (u + 1.0) * (u - 1.0) * (u - 2.0) / 2.0,
            -(u + 1.0) * u * (u - 2.0) / 2.0,
            (u + 1.0) * u * (u - 1.0) / 6.0,
        ];
        let mass = 1.0 - polynomial(RADIATED, eta);
        let [ringdown, damping] = [0, 1].map(|column| {
            rows.iter().zip(weights).map(|(row, weight)| row[column] * weight).sum::<f64>() / mass
        });
        Self { ringdown, damping }
    }
}
