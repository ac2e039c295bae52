//! Settings: defaults, then `tutti.toml`, then `TUTTI_*` variables, then flags.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use config::{Config, ConfigError, Environment, File, FileFormat, Map};
use serde::{Deserialize, Deserializer, de};

use crate::{DeviceChoice, Precision};

/// Everything that can be set. docs/settings.md describes each key.
///
/// It has no `Debug`, because `join` is a secret.
#[derive(Clone, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct Settings {
    pub store: String,
    pub instance_credentials: bool,
    pub join: Option<String>,
    pub join_file: Option<PathBuf>,
    /// Whether `store` was set in a later layer than any way to join a coordinator.
    #[serde(skip)]
    pub store_overrides_join: bool,
    pub json: bool,

    pub device: DeviceChoice,
    #[serde(deserialize_with = "precision_or_auto")]
    pub precision: Option<Precision>,
    pub members: NonZeroU32,
    pub epochs: NonZeroU32,
    pub batch: NonZeroU32,
    pub seed: u64,
    pub priority: i32,

    pub checkpoint_seconds: u32,
    pub cache: Option<PathBuf>,
    pub cache_gigabytes: u32,

    pub listen: SocketAddr,
    pub advertise: Option<String>,
    pub patience_seconds: Option<NonZeroU32>,
    pub admin_listen: Option<SocketAddr>,
    pub secrets: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,

    pub log: String,
    pub log_format: LogFormat,
    pub otlp_endpoint: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let count = |value| NonZeroU32::new(value).expect("no default is zero");
        Self {
            store: ".tutti".into(),
            instance_credentials: false,
            join: None,
            join_file: None,
            store_overrides_join: false,
            json: false,
            device: DeviceChoice::Auto,
            precision: None,
            members: count(21),
            epochs: count(200),
            batch: count(150),
            seed: 0,
            priority: 0,
            checkpoint_seconds: 30,
            cache: None,
            cache_gigabytes: 10,
            listen: (Ipv4Addr::UNSPECIFIED, 7171).into(),
            advertise: None,
            patience_seconds: None,
            admin_listen: None,
            secrets: None,
            certificate: None,
            key: None,
            log: "info".into(),
            log_format: LogFormat::Text,
            otlp_endpoint: None,
        }
    }
}

fn precision_or_auto<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Precision>, D::Error> {
    match String::deserialize(from)?.as_str() {
        "auto" => Ok(None),
        "f32" => Ok(Some(Precision::F32)),
        "bf16" => Ok(Some(Precision::Bf16)),
        other => Err(de::Error::custom(crate::ParseError::new(other, "a precision: auto, f32 or bf16"))),
    }
}

/// How log lines are written.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    /// For people.
    Text,
    /// One object a line.
    Json,
}

/// A mistake in the settings.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    /// The file has a key that means nothing.
    #[error("{file}: there is no setting {key:?}")]
    UnknownKey {
        /// The file.
        file: PathBuf,
        /// The key.
        key: String,
    },
    /// A value is not of its key's kind, or the file is not TOML.
    #[error("bad setting: {0}")]
    Value(String),
}

impl From<ConfigError> for SettingsError {
    fn from(error: ConfigError) -> Self {
        // A syntax error quotes its line, and that may be the join string.
        let message = error.to_string();
        Self::Value(message.lines().filter(|line| !line.contains("tutti://")).collect::<Vec<_>>().join("\n"))
    }
}

impl Settings {
    /// Layers `file`, if it exists, the `TUTTI_*` ones of `variables`, and `flags`, given as keys and text.
    ///
    /// Only the file is held to known keys: Kubernetes sets variables such as `TUTTI_PORT` by itself.
    pub fn load(
        file: &Path,
        variables: Map<String, String>,
        flags: &[(&str, String)],
    ) -> Result<Self, SettingsError> {
        let filed = Config::builder()
            .add_source(File::from(file).format(FileFormat::Toml).required(false))
            .build()?;
        let mut unknown = None;
        let _: Self = serde_ignored::deserialize(filed.clone(), |key| unknown = Some(key.to_string()))?;
        if let Some(key) = unknown {
            return Err(SettingsError::UnknownKey { file: file.into(), key });
        }
        let variables = Environment::with_prefix("TUTTI").source(Some(variables)).ignore_empty(true);
        let variables = Config::builder().add_source(variables).build()?;
        let flags =
            flags.iter().try_fold(Config::builder(), |all, (key, value)| all.set_override(key, &**value));
        let layers = [filed, variables, flags?.build()?];
        let all = layers.iter().fold(Config::builder(), |all, layer| all.add_source(layer.clone()));
        let mut settings: Self = all.build()?.try_deserialize()?;

        // These three are one choice, which the latest layer to speak of it makes.
        let latest = |key| layers.iter().rposition(|layer| layer.get_string(key).is_ok());
        let [store, join, join_file] = ["store", "join", "join_file"].map(latest);
        settings.store_overrides_join = store > join.max(join_file);
        settings.join = settings.join.filter(|_| join >= join_file);
        settings.expand_home();
        Ok(settings)
    }

    /// No shell has done this for a file or a quoted variable.
    fn expand_home(&mut self) {
        let in_home = |path: &Path| Some(std::env::home_dir()?.join(path.strip_prefix("~").ok()?));
        if let Some(store) = in_home(self.store.as_ref()) {
            self.store = store.to_string_lossy().into();
        }
        let Self { join_file, cache, secrets, certificate, key, .. } = self;
        for path in [join_file, cache, secrets, certificate, key].into_iter().flatten() {
            *path = in_home(path).unwrap_or_else(|| path.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(toml: &str, variables: &[(&str, &str)], flags: &[(&str, String)]) -> Result<Settings, String> {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("tutti.toml");
        std::fs::write(&file, toml).unwrap();
        let variables = variables.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        Settings::load(&file, variables, flags).map_err(|error| error.to_string())
    }

    #[test]
    fn flags_beat_variables_which_beat_the_file() {
        let variables =
            [("TUTTI_EPOCHS", "5"), ("TUTTI_BATCH", "6"), ("TUTTI_LOG_FORMAT", "json"), ("TUTTI_PORT", "x")];
        let settings =
            load("\u{feff}members = 2\r\nepochs = 3\r\nbatch = 4", &variables, &[("batch", "7".into())])
                .unwrap();
        assert_eq!([settings.members, settings.epochs, settings.batch].map(NonZeroU32::get), [2, 5, 7]);
        assert_eq!((settings.log_format, settings.seed), (LogFormat::Json, 0));
    }

    #[test]
    fn the_latest_layer_chooses_between_a_store_and_a_coordinator() {
        let with = |flags: &[_]| load("store = 'a'", &[("TUTTI_JOIN", "j")], flags).unwrap();
        let [plain, store, file] =
            [&[][..], &[("store", "b".into())], &[("join_file", "f".into())]].map(with);
        assert_eq!(
            [&plain, &store, &file].map(|settings| settings.store_overrides_join),
            [false, true, false]
        );
        assert_eq!([plain.join, file.join], [Some("j".into()), None]);
    }

    #[test]
    fn a_tilde_is_the_home_folder() {
        let settings = load("store = '~/store'\ncache = '~/cache'", &[], &[]).unwrap();
        let home = std::env::home_dir().unwrap();
        assert_eq!((settings.store.into(), settings.cache), (home.join("store"), Some(home.join("cache"))));
    }

    #[test]
    fn a_mistake_names_its_key() {
        let error = |toml| load(toml, &[], &[]).err().unwrap();
        assert!(error("epoch = 3").ends_with("there is no setting \"epoch\""));
        assert!(error("[training]\nepochs = 3").ends_with("there is no setting \"training\""));
        for (toml, key) in [("members = 0", "members"), ("device = 'gpu'", "device"), ("batch = -1", "batch")]
        {
            assert!(error(toml).contains(key), "{}", error(toml));
        }
    }

    #[test]
    fn a_syntax_error_does_not_quote_the_join_string() {
        let error = load("join = tutti://the-token@host:1/print", &[], &[]).err().unwrap();
        assert!(error.contains("line 1") && !error.contains("the-token"), "{error}");
    }
}
