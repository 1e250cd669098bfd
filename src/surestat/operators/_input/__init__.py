"""From arrays, frames and dates to checked records on an even grid."""
