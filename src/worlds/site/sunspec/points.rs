//! The SunSpec points in use, and how their registers become numbers.
//!
//! Offsets count from the first register after a model's id and length.

use crate::worlds::site::DeviceError;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    U16,
    I16,
    U32,
    I32,
    F32,
}

/// One value in one model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Point {
    pub model: u16,
    pub name: &'static str,
    pub offset: u16,
    kind: Kind,
    /// The offset of its scale factor.
    scale: Option<u16>,
}

impl Point {
    /// The offset after its last register.
    pub fn end(self) -> u16 {
        self.offset + if matches!(self.kind, U16 | I16) { 1 } else { 2 }
    }
}

const fn point(
    model: u16,
    name: &'static str,
    offset: u16,
    kind: Kind,
    scale: Option<u16>,
) -> Point {
    Point { model, name, offset, kind, scale }
}

use Kind::{F32, I16, I32, U16, U32};

// Where several points give the same quantity, the first that a device implements is used.
pub(super) const POWER: &[Point] = &[
    point(701, "W", 8, I16, Some(114)),
    point(802, "W", 45, I16, Some(61)),
    point(103, "W", 12, I16, Some(13)),
    point(102, "W", 12, I16, Some(13)),
    point(101, "W", 12, I16, Some(13)),
    point(113, "W", 20, F32, None),
    point(112, "W", 20, F32, None),
    point(111, "W", 20, F32, None),
];
pub(super) const TEMPERATURE: &[Point] = &[
    point(701, "TmpCab", 34, I16, Some(120)),
    point(701, "TmpAmb", 33, I16, Some(120)),
    point(103, "TmpCab", 31, I16, Some(35)),
    point(102, "TmpCab", 31, I16, Some(35)),
    point(101, "TmpCab", 31, I16, Some(35)),
    point(113, "TmpCab", 38, F32, None),
    point(112, "TmpCab", 38, F32, None),
    point(111, "TmpCab", 38, F32, None),
];
pub(super) const CHARGE_PERCENT: &[Point] = &[
    point(713, "SoC", 2, U16, Some(6)),
    point(802, "SoC", 9, U16, Some(54)),
    point(124, "ChaState", 6, U16, Some(20)),
];
pub(super) const CAPACITY: &[Point] =
    &[point(713, "WHRtg", 0, U16, Some(5)), point(802, "WHRtg", 1, U16, Some(51))];
pub(super) const HEALTH_PERCENT: &[Point] =
    &[point(713, "SoH", 3, U16, Some(6)), point(802, "SoH", 11, U16, Some(56))];
/// The setting, or else the rating, of which `WSetPct` is a percentage.
pub(super) const MAX_POWER: &[Point] =
    &[point(702, "WMax", 24, U16, Some(43)), point(702, "WMaxRtg", 0, U16, Some(43))];
pub(super) const GRID_POWER: &[Point] = &[
    point(203, "W", 16, I16, Some(20)),
    point(204, "W", 16, I16, Some(20)),
    point(202, "W", 16, I16, Some(20)),
    point(201, "W", 16, I16, Some(20)),
    point(213, "W", 26, F32, None),
    point(214, "W", 26, F32, None),
    point(212, "W", 26, F32, None),
    point(211, "W", 26, F32, None),
];

// Of several limits, the lowest holds.
pub(super) const CHARGE_LIMITS: &[Point] = &[
    point(702, "WChaRteMaxRtg", 8, U16, Some(43)),
    point(702, "WChaRteMax", 32, U16, Some(43)),
    point(802, "WChaRteMax", 2, U16, Some(52)),
];
pub(super) const DISCHARGE_LIMITS: &[Point] = &[
    point(702, "WDisChaRteMaxRtg", 9, U16, Some(43)),
    point(702, "WDisChaRteMax", 33, U16, Some(43)),
    point(802, "WDisChaRteMax", 3, U16, Some(52)),
];
pub(super) const VOLTAGE: Point = point(802, "V", 32, U16, Some(57));
pub(super) const CHARGE_CURRENT: Point = point(802, "AChaMax", 43, U16, Some(60));
pub(super) const DISCHARGE_CURRENT: Point = point(802, "ADisChaMax", 44, U16, Some(60));

pub(super) const CURTAILED: Point = point(704, "WMaxLimPctEna", 12, U16, None);
pub(super) const CURTAILED_PERCENT: Point = point(704, "WMaxLimPct", 13, U16, Some(52));

// Of several reserves, the narrowest holds.
pub(super) const LOWEST_CHARGE: &[Point] = &[
    point(124, "MinRsvPct", 5, U16, Some(19)),
    point(802, "SoCMin", 6, U16, Some(54)),
    point(802, "SoCRsvMin", 8, U16, Some(54)),
];
pub(super) const HIGHEST_CHARGE: &[Point] =
    &[point(802, "SoCMax", 5, U16, Some(54)), point(802, "SocRsvMax", 7, U16, Some(54))];
pub(super) const CHARGE_STATUS: [Point; 2] =
    [point(124, "ChaSt", 9, U16, None), point(802, "ChaSt", 14, U16, None)];
pub(super) const BANK_STATE: Point = point(802, "State", 20, U16, None);

/// A point, some of its values, and what they mean.
pub(super) type State = (Point, &'static [f64], &'static str);

/// States in which a module is someone else's to run.
#[rustfmt::skip]
pub(super) const UNCONTROLLED: &[State] = &[
    (point(715, "LocRemCtl", 0, U16, None), &[1.0], "it is under local control (715 LocRemCtl)"),
    (point(802, "LocRemCtl", 15, U16, None), &[1.0], "it is under local control (802 LocRemCtl)"),
    (CHARGE_STATUS[0], &[7.0], "it is testing itself (124 ChaSt)"),
    (CHARGE_STATUS[1], &[7.0], "it is testing itself (802 ChaSt)"),
];

/// States in which a module cannot run. Sleep and standby are not among them, since a command ends
/// those. In the older inverter models only a fault counts: their other states are about the sun.
#[rustfmt::skip]
pub(super) const UNABLE: &[State] = &[
    (point(701, "St", 1, U16, None), &[0.0], "it is switched off (701 St)"),
    (point(701, "InvSt", 2, U16, None), &[0.0, 2.0, 5.0, 6.0], "its inverter is off, starting, stopping or faulted (701 InvSt)"),
    (point(701, "ConnSt", 3, U16, None), &[0.0], "it is disconnected from the grid (701 ConnSt)"),
    (point(101, "St", 36, U16, None), &[7.0], "its inverter has a fault (101 St)"),
    (point(102, "St", 36, U16, None), &[7.0], "its inverter has a fault (102 St)"),
    (point(103, "St", 36, U16, None), &[7.0], "its inverter has a fault (103 St)"),
    (point(111, "St", 46, U16, None), &[7.0], "its inverter has a fault (111 St)"),
    (point(112, "St", 46, U16, None), &[7.0], "its inverter has a fault (112 St)"),
    (point(113, "St", 46, U16, None), &[7.0], "its inverter has a fault (113 St)"),
    (point(713, "Sta", 4, U16, None), &[2.0], "its storage has an error (713 Sta)"),
    (BANK_STATE, &[1.0, 2.0, 6.0, 99.0], "its bank is disconnected, starting, suspending or faulted (802 State)"),
    (point(802, "ReqInvState", 46, U16, None), &[2.0], "its bank asks the inverter to stop (802 ReqInvState)"),
    (CHARGE_STATUS[0], &[1.0], "its storage is off (124 ChaSt)"),
    (CHARGE_STATUS[1], &[1.0], "its storage is off (802 ChaSt)"),
];

pub(super) const SET_ENABLED: Point = point(704, "WSetEna", 20, U16, None);
pub(super) const SET_MODE: Point = point(704, "WSetMod", 21, U16, None);
pub(super) const SET_WATTS: Point = point(704, "WSet", 22, I32, Some(53));
pub(super) const SET_WATTS_AFTER: Point = point(704, "WSetRvrt", 24, I32, Some(53));
pub(super) const SET_PERCENT: Point = point(704, "WSetPct", 26, I16, Some(54));
pub(super) const SET_PERCENT_AFTER: Point = point(704, "WSetPctRvrt", 27, I16, Some(54));
pub(super) const SET_ENABLED_AFTER: Point = point(704, "WSetEnaRvrt", 28, U16, None);
pub(super) const SET_TIMER: Point = point(704, "WSetRvrtTms", 29, U32, None);

pub(super) const STORAGE_MAX: Point = point(124, "WChaMax", 0, U16, Some(16));
pub(super) const STORAGE_MODE: Point = point(124, "StorCtl_Mod", 3, U16, None);
pub(super) const STORAGE_OUT: Point = point(124, "OutWRte", 10, I16, Some(23));
pub(super) const STORAGE_IN: Point = point(124, "InWRte", 11, I16, Some(23));
pub(super) const STORAGE_WINDOW: Point = point(124, "InOutWRte_WinTms", 12, U16, None);
pub(super) const STORAGE_TIMER: Point = point(124, "InOutWRte_RvrtTms", 13, U16, None);
pub(super) const STORAGE_FROM_GRID: Point = point(124, "ChaGriSet", 15, U16, None);

/// The registers of some models, each read in one request, so that a value and its scale factor agree.
#[derive(Debug, Default)]
pub(super) struct Registers(pub Vec<(u16, Vec<u16>)>);

impl Registers {
    fn words(&self, model: u16, offset: u16) -> Option<&[u16]> {
        self.0.iter().find(|(id, _)| *id == model)?.1.get(usize::from(offset)..)
    }

    /// Ten to the power of the point's scale factor, which the standard keeps within ±10.
    fn factor(&self, point: Point) -> Option<f64> {
        let Some(offset) = point.scale else { return Some(1.0) };
        let exponent = self.words(point.model, offset)?.first()?.cast_signed();
        (-10..=10).contains(&exponent).then(|| 10_f64.powi(exponent.into()))
    }

    /// A point's scaled value, unless the device does not implement it.
    pub fn get(&self, point: Point) -> Option<f64> {
        let words = self.words(point.model, point.offset)?;
        let (high, wide) =
            (*words.first()?, || Some(u32::from(words[0]) << 16 | u32::from(*words.get(1)?)));
        let raw = match point.kind {
            U16 => (high != u16::MAX).then_some(f64::from(high)),
            I16 => (high != 0x8000).then_some(f64::from(high.cast_signed())),
            U32 => wide().filter(|&bits| bits != u32::MAX).map(f64::from),
            I32 => wide().filter(|&bits| bits != 0x8000_0000).map(|bits| bits.cast_signed().into()),
            F32 => {
                wide().map(|bits| f64::from(f32::from_bits(bits))).filter(|value| value.is_finite())
            }
        };
        Some(raw? * self.factor(point)?)
    }

    pub fn first(&self, points: &[Point]) -> Option<f64> {
        points.iter().find_map(|&point| self.get(point))
    }

    /// The registers for a value, rounded towards zero so that no limit is passed.
    pub fn encode(&self, point: Point, value: f64) -> Result<Vec<u16>, DeviceError> {
        let unsupported = |why| {
            DeviceError::Unsupported(format!("{} of model {} {why}", point.name, point.model))
        };
        let factor = self.factor(point).ok_or_else(|| unsupported("has no scale factor".into()))?;
        // The nudge keeps 0.3 / 0.1 from becoming 2.
        let raw = (value / factor * (1.0 + 1e-12)).trunc();
        let (range, width) = match point.kind {
            U16 => (0.0..=65_534.0, 1),
            I16 => (-32_767.0..=32_767.0, 1),
            U32 => (0.0..=4_294_967_294.0, 2),
            I32 => (-2_147_483_647.0..=2_147_483_647.0, 2),
            F32 => return Err(unsupported("cannot be written".into())),
        };
        if !range.contains(&raw) {
            return Err(unsupported(format!("cannot hold {value}")));
        }
        let bits = raw as i64;
        Ok([(bits >> 16) as u16, bits as u16][2 - width..].to_vec())
    }

    /// The maker, model, version and serial number in model 1.
    pub fn identity(&self) -> [String; 4] {
        [(0, 16), (16, 16), (40, 8), (48, 16)].map(|(offset, length)| {
            let words = self.words(1, offset).unwrap_or_default().iter().take(length);
            let bytes: Vec<u8> =
                words.flat_map(|word| word.to_be_bytes()).take_while(|&byte| byte != 0).collect();
            String::from_utf8_lossy(&bytes).trim().replace(char::is_control, "?")
        })
    }
}
