//! How a command can end other than well, and the exit code of each.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};

use tonic::{Code, Status};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whether stderr is JSON lines, which an error must not break.
pub static LOGS_ARE_JSON: AtomicBool = AtomicBool::new(false);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user must change their input or settings.
    #[error("{0}")]
    Mistake(String),
    /// Anything else.
    #[error("{0}")]
    Failure(String),
    /// An estimate is under `--fail-below`.
    #[error("{0}")]
    Below(String),
    /// The coordinator's batch run has ended, which for a worker is no error.
    #[error("{0}")]
    Dismissed(String),
    /// A worker or a batch run was told to stop, and can go on elsewhere.
    #[error("drained")]
    Drained,
}

impl Error {
    pub fn mistake(cause: impl Display) -> Self {
        Self::Mistake(cause.to_string())
    }

    pub fn failure(cause: impl Display) -> Self {
        Self::Failure(cause.to_string())
    }

    fn either(is_mistake: bool, cause: impl Display) -> Self {
        if is_mistake { Self::mistake(cause) } else { Self::failure(cause) }
    }

    pub fn exit_code(&self) -> i32 {
        match self {
            Self::Mistake(_) => 2,
            Self::Failure(_) | Self::Dismissed(_) => 1,
            Self::Below(_) => 3,
            Self::Drained => 75,
        }
    }

    pub fn show(&self) {
        match self {
            Self::Drained => tracing::info!("drained"),
            _ if LOGS_ARE_JSON.load(Ordering::Relaxed) => tracing::error!("{self}"),
            _ => crate::print::to_stderr(format!("error: {self}\n").as_bytes()),
        }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        use Code::{FailedPrecondition, InvalidArgument, NotFound, PermissionDenied, Unauthenticated};
        if tutti_proto::is_dismissal(&status) {
            return Self::Dismissed(status.message().into());
        }
        let refused = [InvalidArgument, NotFound, FailedPrecondition, Unauthenticated, PermissionDenied];
        Self::either(refused.contains(&status.code()), tutti_proto::explain(&status))
    }
}

/// Gives each library's error its place, by a question that is asked of it.
macro_rules! sort {
    ($($error:ty => $is_mistake:expr,)*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                let is_mistake: fn(&$error) -> bool = $is_mistake;
                Self::either(is_mistake(&error), error)
            }
        }
    )*};
}

sort! {
    tutti_coordinator::Error => tutti_coordinator::Error::is_mistake,
    tutti_core::ParseError => |_| true,
    tutti_core::settings::SettingsError => |_| true,
    tutti_dataset::Error => tutti_dataset::Error::is_mistake,
    tutti_nets::Error => tutti_nets::Error::is_mistake,
    tutti_proto::Malformed => |_| false,
    tutti_store::Error => |_| false,
    tutti_store::LocationError => |_| true,
}
