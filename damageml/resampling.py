"""Where the resampler used to be."""

from damageml.data.resampling import resampled as resampled
