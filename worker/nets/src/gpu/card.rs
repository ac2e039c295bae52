//! One GPU, with what the members on it share.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use burn::backend::DispatchDevice;
use burn::tensor::{Device, Tensor};
use cubecl::prelude::Client;
use cubecl_environment::stream::{StreamPolicy, set_policy};
use tracing::info;
use tutti_core::{Digest, Precision, SPECTROGRAM_LEN};
use tutti_store::Member;

use super::fused::{Inference, Training};
use super::memory::{allocate, largest};
use super::paths::{Choice, Path};
use super::plan::MOST_CLIPS;
use super::profile;
use super::tiling::Tiling;
use crate::error::unwound;
use crate::layers::LAYERS;
use crate::parameters::{read, upload};
use crate::{Check, Error, Examples, KernelTime, feed};

/// Clips that go through a member at once in inference: enough to hide the launches.
const INFERENCE_CLIPS: usize = 256;
/// The same on Burn's own operations, which need far more memory.
const PLAIN_INFERENCE_CLIPS: usize = 128;
/// What Burn's tensors need beside the kernels' own memory: the optimizer's, and a few batches' spectrograms.
const HEADROOM: usize = 256 << 20;
const BATCHES_OF_HEADROOM: usize = 3;
/// Burn's own operations keep at least so many f32 tensors the size of each layer's activations.
const PLAIN_COPIES: usize = 3;

pub struct Card {
    /// As `--device` names it.
    pub name: String,
    pub device: Device,
    client: Client,
    /// Whether the fused kernels are to be tried.
    fused: bool,
    /// For f32 and for bf16, each made when it is first needed.
    choices: [OnceLock<Choice>; 2],
    /// The latest training set's spectrograms, as `[clip][SPECTROGRAM_LEN]`.
    resident: Mutex<Option<(Digest, Arc<Tensor<2>>)>>,
    /// The members in training here.
    members: Mutex<Vec<Weak<Training>>>,
}

impl Card {
    /// Nothing is compiled yet: the paths for a precision are checked before the first work in it.
    pub fn open(name: String, device: Device, fused: bool) -> Self {
        // By default each thread has a stream, and each stream its own pools of memory, which would multiply
        // as a member's steps move from thread to thread. One launch fills the device by itself.
        set_policy(StreamPolicy::Single);
        let DispatchDevice::Cube(cube) = device.as_dispatch() else { unreachable!("{name} is a GPU") };
        let client = cube.client();
        Self {
            name,
            device,
            client,
            fused,
            choices: Default::default(),
            resident: Mutex::default(),
            members: Mutex::default(),
        }
    }

    /// It does not depend on any timing, so that like cards give like bytes.
    pub fn fastest_precision(&self) -> Precision {
        let is_fast = Tiling::available(self.client.properties(), Precision::Bf16)
            .into_iter()
            .any(Tiling::multiplies_bf16);
        if is_fast { Precision::Bf16 } else { Precision::F32 }
    }

    pub fn checks(&self, precision: Precision) -> &[Check] {
        &self.choice(precision).checks
    }

    /// The fused kernels' plan and memory for batches of this size, or none if the plain path is to serve.
    pub fn training(&self, precision: Precision, clips: usize) -> Result<Option<Arc<Training>>, Error> {
        let path = self.path(precision)?;
        let attempt = |clips| match &path {
            _ if clips > MOST_CLIPS => None,
            Path::Fused(kernels) => {
                Training::new(kernels, clips).ok().filter(|_| self.has_room(clips, 0)).map(Some)
            }
            Path::Plain => {
                let activations: usize = LAYERS.iter().map(|layer| layer.rows * layer.row_len()).sum();
                self.has_room(clips, PLAIN_COPIES * activations * size_of::<f32>()).then_some(None)
            }
        };
        let mut members = self.members.lock().unwrap_or_else(PoisonError::into_inner);
        members.retain(|member| member.strong_count() > 0);
        let Some(training) = self.make_room(|| attempt(clips)) else {
            // Finding what fits fills the card, which would starve the members that do fit.
            if !members.is_empty() {
                return Err(Error::Device(format!("{} has no memory for one more member", self.name)));
            }
            let fits =
                largest(clips.min(MOST_CLIPS + 1) - 1, |clips| self.make_room(|| attempt(clips)).is_some());
            self.release();
            return Err(Error::DeviceMemory { device: self.name.clone(), clips, fits });
        };
        let training = training.map(Arc::new);
        members.extend(training.as_ref().map(Arc::downgrade));
        Ok(training)
    }

    /// Members on the fused kernels, or none if the plain path is to serve, and how many clips to take at once.
    pub fn inference(
        &self,
        precision: Precision,
        members: &[Member],
    ) -> Result<(Option<Inference>, usize), Error> {
        let Path::Fused(kernels) = self.path(precision)? else { return Ok((None, PLAIN_INFERENCE_CLIPS)) };
        let attempt = |clips| {
            let inference =
                Inference::new(&kernels, members, clips).ok().filter(|_| self.has_room(clips, 0))?;
            Some((Some(inference), clips))
        };
        let mut halving = (0..=INFERENCE_CLIPS.ilog2()).map(|halvings| INFERENCE_CLIPS >> halvings);
        let full =
            || Error::Device(format!("{} has no memory free for {} members", self.name, members.len()));
        halving.find_map(|clips| self.make_room(|| attempt(clips))).ok_or_else(full)
    }

    /// All of a training set's spectrograms, if it has a name and they fit. They stay for the next member.
    pub fn spectrograms(&self, examples: &dyn Examples) -> Result<Option<Arc<Tensor<2>>>, Error> {
        let Some(digest) = examples.digest() else { return Ok(None) };
        let mut resident = self.resident();
        resident.take_if(|(held, _)| *held != digest);
        if resident.is_none() {
            *resident = self.upload_all(examples)?.map(|all| (digest, Arc::new(all)));
        }
        Ok(resident.as_ref().map(|(_, all)| all.clone()))
    }

    pub fn time_kernels(&self, precision: Precision, clips: usize) -> Result<Vec<KernelTime>, Error> {
        match (self.path(precision)?, self.training(precision, clips)?) {
            (Path::Fused(kernels), Some(training)) => {
                unwound(|| profile::time(&kernels, &training, clips)).map_err(Error::Device)?
            }
            _ => Ok(Vec::new()),
        }
    }

    fn upload_all(&self, examples: &dyn Examples) -> Result<Option<Tensor<2>>, Error> {
        let (count, device) = (examples.count(), self.name.as_str());
        let bytes = count * SPECTROGRAM_LEN * size_of::<f32>();
        // The most that one buffer may take is a quarter of an NVIDIA card, which leaves the rest to members.
        let room = || allocate(&self.client, bytes).is_ok_and(|_held| self.has_room(0, 0));
        let fits = bytes as u64 <= self.client.properties().memory.max_page_size && room();
        self.release();
        if !fits {
            info!(
                device,
                megabytes = bytes / 1_000_000,
                "the spectrograms do not fit, so each batch is sent as it is needed"
            );
            return Ok(None);
        }
        let mut all = self
            .client
            .memory_dedicated_allocation((), |()| Tensor::empty([count, SPECTROGRAM_LEN], &self.device));
        for first in (0..count).step_by(INFERENCE_CLIPS) {
            let clips = INFERENCE_CLIPS.min(count - first);
            let values =
                feed::spectrograms(Vec::new(), clips, &|clip, out| examples.spectrogram(first + clip, out))?;
            let some = upload(values, [clips, SPECTROGRAM_LEN], &self.device);
            all = all.slice_assign([first..first + clips, 0..SPECTROGRAM_LEN], some);
            // Waiting keeps the host from holding every chunk at once.
            read(all.clone().slice([first..first + 1, 0..1]))?;
        }
        Ok(Some(all))
    }

    /// What `attempt` gives, if need be after dropping resident spectrograms that no member is using.
    fn make_room<T>(&self, attempt: impl Fn() -> Option<T>) -> Option<T> {
        let attempt = || {
            self.release();
            let made = attempt();
            self.release();
            made
        };
        attempt().or_else(|| {
            self.resident().take_if(|(_, all)| Arc::strong_count(all) == 1)?;
            attempt()
        })
    }

    /// Whether Burn's tensors have room for a batch, with so many more bytes for each clip.
    fn has_room(&self, clips: usize, more: usize) -> bool {
        let bytes = HEADROOM + clips * (BATCHES_OF_HEADROOM * SPECTROGRAM_LEN * size_of::<f32>() + more);
        let pieces = (0..bytes.div_ceil(HEADROOM)).map(|_| allocate(&self.client, HEADROOM));
        pieces.collect::<Result<Vec<_>, _>>().is_ok()
    }

    /// Gives what has been dropped back to the driver.
    fn release(&self) {
        // It refuses only while a graph is being recorded, and none ever is.
        let _done = self.client.memory_cleanup();
    }

    /// The fastest path that passed its check.
    pub fn path(&self, precision: Precision) -> Result<Path, Error> {
        // A check's outcome is kept, so it must not be the want of memory.
        let is_checked = self.choices[slot(precision)].get().is_some();
        if !is_checked && self.make_room(|| self.has_room(1, 0).then_some(())).is_none() {
            return Err(Error::Device(format!("{} has no memory free to check its kernels", self.name)));
        }
        let Choice { path, checks } = self.choice(precision);
        path.clone().ok_or_else(|| {
            let failures: Vec<_> = checks.iter().map(Check::to_string).collect();
            Error::Device(format!("no path on {} passed its check ({})", self.name, failures.join("; ")))
        })
    }

    fn choice(&self, precision: Precision) -> &Choice {
        self.choices[slot(precision)].get_or_init(|| {
            Choice::make(&self.name, &self.device, &self.client, self.tilings(precision), precision)
        })
    }

    fn tilings(&self, precision: Precision) -> Vec<Tiling> {
        if self.fused { Tiling::available(self.client.properties(), precision) } else { Vec::new() }
    }

    fn resident(&self) -> MutexGuard<'_, Option<(Digest, Arc<Tensor<2>>)>> {
        self.resident.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn slot(precision: Precision) -> usize {
    usize::from(precision == Precision::Bf16)
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{} ({})", self.name, self.client.properties().identity.name))
    }
}
