"""The spellings of each header fact, most trusted first. A camera profile puts its own in front."""

from plat.sensor.frame import Kind

KEYWORDS: dict[str, tuple[str, ...]] = {
    "exposure_s": ("EXPTIME", "EXPOSURE", "SUBEXP", "EXP_TIME", "ITIME"),
    "exposure_ms": (),
    "exposure_us": ("EXPOINUS",),
    "temperature": (
        *("CCD-TEMP", "CCD_TEMP", "CCDTEMP", "TEMPERAT", "CAMTCCD", "CCDATEMP"),
        *("DET-TEMP", "DETTEMP", "CAMTEMP", "CAM-TEMP"),
    ),
    "set_point": ("SET-TEMP", "CCDSTEMP", "SET_TEMP", "SETTEMP"),
    "kind": ("IMAGETYP", "FRAME", "FRAMETYP", "OBSTYPE", "PICTTYPE", "DATA-TYP", "FLAVOR"),
    "target": ("OBJECT", "TARGNAME"),
    "gain_setting": ("GAIN", "ISOSPEED", "ISO", "GAINRAW"),
    "e_per_adu": ("EGAIN", "EGAINSAV", "CVF", "E-GAIN", "ATODGAIN"),
    "offset_setting": ("OFFSET", "BLKLEVEL"),
    "read_mode": ("READOUTM", "READMODE", "CONFMODE"),
    "white_level_adu": ("SATURATE", "SATLEVEL"),
    "x_binning": ("XBINNING", "BINX", "CCDXBIN"),
    "y_binning": ("YBINNING", "BINY", "CCDYBIN"),
    "binning": ("CCDSUM", "BINNING"),
    "cfa": ("BAYERPAT", "COLORTYP"),
    "cfa_x_offset": ("XBAYROFF", "BAYOFFX"),
    "cfa_y_offset": ("YBAYROFF", "BAYOFFY"),
    "colour_space": ("CSPACE", "COLORSPC", "CTYPE3"),
    "row_order": ("ROWORDER",),
    "date": ("DATE-OBS", "DATE_OBS", "DATE-BEG"),
    "time": ("TIME-OBS", "UT", "UTSTART", "UTC-OBS", "TAIHMS"),
    "julian_date": ("MJD-OBS", "JD"),
    "filter": ("FILTER", "FILTNAM1", "FILTER1", "FILTERS"),
    "instrument": ("INSTRUME", "CAMERA", "DETECTOR"),
    "calibration_state": ("CALSTAT",),
    "combined_count": ("NCOMBINE", "STACKCNT"),
    "pedestal_adu": ("PEDESTAL",),
    # With several amplifiers, each of these ends in the amplifier's letter or number.
    "data_section": ("TRIMSEC", "TSEC", "DATASEC", "DSEC"),
    "overscan_section": ("BIASSEC", "BSEC"),
}

KIND_WORDS: dict[Kind, tuple[str, ...]] = {
    Kind.DARK: ("dark", "darkflat", "flatdark"),
    Kind.BIAS: ("bias", "biases", "zero", "offset"),
    Kind.FLAT: ("flat", "flatfield", "skyflat", "domeflat", "twiflat", "lampflat"),
    Kind.LIGHT: ("light", "object", "science", "sci", "expose", "standard", "ext", "tricolor"),
}
SBIG_PICTURE_TYPES = {"1": Kind.LIGHT, "2": Kind.BIAS, "3": Kind.DARK, "4": Kind.FLAT}

# IRAF and ccdproc mark each step that they have applied with a card of its own.
STEP_KEYWORDS = {"B": ("ZEROCOR", "SUBBIAS"), "D": ("DARKCOR", "SUBDARK"), "F": ("FLATCOR",)}

# Cards that observatories write and capture programs do not: beside them, GAIN is in e-/ADU.
OBSERVATORY_KEYWORDS = ("RDNOISE", "READNOIS", "RON", "BIASSEC", "DATASEC", "TRIMSEC")

# Extensions that accompany an image, by a word of their name. An uncertainty plane
# raised to the given power is a variance.
VARIANCE_POWERS = {
    **dict.fromkeys(["ERR", "ERROR", "ERRORS", "UNCERT", "UNCERTAINTY", "SIGMA", "RMS"], 2),
    **dict.fromkeys(["VAR", "VARIANCE", "VARIANCEUNCERTAINTY"], 1),
    **dict.fromkeys(["IVAR", "INVVAR", "WHT", "WGT", "WEIGHT", "WEIGHTS", "INVERSEVARIANCE"], -1),
}
MASK_PLANES = frozenset({"DQ", "MASK", "MSK", "BPM", "FLAG", "FLAGS", "QUALITY"})
OTHER_PLANES = MASK_PLANES | {
    *("CON", "CTX", "PSF", "WCSDVARR", "THUMBNAIL", "PREVIEW", "REJECTION", "DENOISED")
}
BAD_BIT_KEYWORDS = ("MP_BAD", "MP_SAT", "MP_INTRP", "MP_CR", "MP_NO_DATA")
