//! No work ends without `--force`, also when the scheduler cannot say what it has.

mod ray;
mod slurm;
