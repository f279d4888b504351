//! Times jobs on the GPU for `run.py`. Each argument is a job, and gets a line of JSON:
//!
//! ```text
//! gradients,TAGS   viterbi,TAGS   lstm-forward,HIDDEN   lstm-training,HIDDEN
//! tagging,MODEL,TEXT   transformer,FOLDER,LAYERS,int8|f32,WINDOWS,LENGTH
//! ```

use std::error::Error;
use std::time::{Duration, Instant};
use std::{env, fs};

use bilstm_crf::bench::{GpuJob, bilstm_job, transformer_job};
use bilstm_crf::ndarray::Array2;
use bilstm_crf::{Crf, Device, Gold, Model, TagOptions, Tagger};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A batch: 32 sentences, of 80 tokens down to 10.
fn lengths() -> Vec<usize> {
    (0..32).map(|i| 80 - 70 * i / 31).collect()
}

/// The median time of a call, after two that warm up.
fn seconds(mut job: GpuJob) -> Result<f64> {
    job()?;
    job()?;
    let mut times = Vec::new();
    let began = Instant::now();
    while times.len() < 5 || began.elapsed() < Duration::from_millis(200) {
        let start = Instant::now();
        job()?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64())
}

/// The public CRF, from the host's memory and back.
fn crf_job(tags: usize, decodes: bool) -> Result<GpuJob> {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let path = Vec::from_iter((0..80).map(|_| rng.random_range(0..tags as u32)));
    let mut random =
        |rows| Array2::from_shape_simple_fn((rows, tags), || rng.random_range(-2.0..2.0f32));
    let scores = random(tags);
    let emissions = Vec::from_iter(lengths().into_iter().map(random));
    let crf = Crf::new(scores.view(), scores.row(0), scores.row(1))?.on(Device::Cuda)?;
    Ok(Box::new(move || {
        let views = Vec::from_iter(emissions.iter().map(|rows| rows.view()));
        if decodes {
            return crf.decode(&views).map(drop);
        }
        let gold = Vec::from_iter(views.iter().map(|rows| Gold::Tags(&path[..rows.nrows()])));
        crf.gradients(&views, &gold).map(drop)
    }))
}

/// From raw text, a sentence a line, to entities with their scores.
fn tagging_job(model: &str, text: &str) -> Result<GpuJob> {
    let tagger = Tagger::on(Model::load(model)?, Device::Cuda)?;
    let sentences = Vec::from_iter(fs::read_to_string(text)?.lines().map(String::from));
    Ok(Box::new(move || {
        let tagged = tagger.tag_many(&sentences, &TagOptions::default());
        tagged.into_iter().try_for_each(|sentence| sentence.map(drop))
    }))
}

fn measure(job: &str) -> Result<Value> {
    let job = match job.split(',').collect::<Vec<_>>()[..] {
        ["gradients", tags] => crf_job(tags.parse()?, false)?,
        ["viterbi", tags] => crf_job(tags.parse()?, true)?,
        ["lstm-forward", hidden] => bilstm_job(&lengths(), hidden.parse()?, false)?,
        ["lstm-training", hidden] => bilstm_job(&lengths(), hidden.parse()?, true)?,
        ["tagging", model, text] => tagging_job(model, text)?,
        ["transformer", folder, layers, precision, windows, length] => {
            let lengths = vec![length.parse()?; windows.parse()?];
            let (job, error) =
                transformer_job(folder, layers.parse()?, precision == "int8", lengths)?;
            return Ok(json!({ "seconds": seconds(job)?, "error": error }));
        }
        _ => return Err(format!("there is no job {job}").into()),
    };
    Ok(json!({ "seconds": seconds(job)? }))
}

fn main() -> Result<()> {
    // Plain `cargo bench` passes a flag, or a filter for the other benchmarks, and no job.
    for job in env::args().skip(1).filter(|argument| argument.contains(',')) {
        println!("{}", measure(&job)?);
    }
    Ok(())
}
