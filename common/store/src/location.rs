//! Where a store is, and how to open it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, RetryConfig};
use url::Url;

use crate::Backend;

/// A folder, or a prefix in a bucket.
#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// On this machine.
    Folder(PathBuf),
    /// `s3://`, `gs://` or `az://`.
    Bucket(Url),
}

/// A mistake in naming a store, or in its credentials.
#[derive(Debug, thiserror::Error)]
pub enum LocationError {
    /// It is no URL that can be used. It is not quoted, since it may hold a secret.
    #[error("a store is a folder, or s3://, gs:// or az:// then BUCKET/PREFIX; credentials go in variables")]
    Url,
    /// Going on would ask the cloud's metadata address for credentials.
    #[error(
        "there are no credentials for {0}: set {1}; or, to use this machine's own, instance_credentials = true"
    )]
    Credentials(Url, &'static str),
    /// It cannot be opened.
    #[error("cannot open {0}: {1}")]
    Open(String, Box<dyn std::error::Error + Send + Sync>),
}

impl FromStr for Location {
    type Err = LocationError;

    fn from_str(text: &str) -> Result<Self, LocationError> {
        if !text.contains("://") {
            return Ok(Self::Folder(text.into()));
        }
        let url = Url::parse(text.trim_end_matches('/')).map_err(|_| LocationError::Url)?;
        let bare =
            url.has_host() && url.username().is_empty() && url.password().is_none() && url.query().is_none();
        match url.scheme() {
            "file" => url.to_file_path().map(Self::Folder).map_err(|()| LocationError::Url),
            "s3" | "gs" | "az" if bare => Ok(Self::Bucket(url)),
            _ => Err(LocationError::Url),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Bucket(url) => url.fmt(f),
        }
    }
}

impl Location {
    /// Opens it, making a folder that is not there. A bucket is set up from its cloud's usual variables,
    /// and is sent no request yet. Without credentials there, it needs `instance_credentials`.
    pub fn open(&self, instance_credentials: bool) -> Result<Backend, LocationError> {
        let url = match self {
            Self::Bucket(url) => url,
            Self::Folder(folder) => {
                std::fs::create_dir_all(folder).map_err(|cause| self.failed(cause))?;
                return Backend::in_folder(folder).map_err(|cause| self.failed(cause));
            }
        };
        // The default is three minutes, far longer than a worker has to drain. Callers try again themselves.
        let retry =
            RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(5), ..RetryConfig::default() };
        let require = |found: bool, variables| match found || instance_credentials {
            true => Ok(()),
            false => Err(LocationError::Credentials(url.clone(), variables)),
        };
        match url.scheme() {
            "s3" => {
                let builder = AmazonS3Builder::from_env().with_url(url.as_str()).with_retry(retry);
                require(has_s3_credentials(&builder), "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")?;
                self.under_prefix(url, builder.build())
            }
            "gs" => {
                let builder = GoogleCloudStorageBuilder::from_env().with_url(url.as_str()).with_retry(retry);
                require(has_gcs_credentials(&builder), "GOOGLE_APPLICATION_CREDENTIALS")?;
                self.under_prefix(url, builder.build())
            }
            _ => {
                let builder = MicrosoftAzureBuilder::from_env().with_url(url.as_str()).with_retry(retry);
                require(
                    has_azure_credentials(&builder),
                    "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
                )?;
                self.under_prefix(url, builder.build())
            }
        }
    }

    fn under_prefix(
        &self,
        url: &Url,
        bucket: object_store::Result<impl ObjectStore>,
    ) -> Result<Backend, LocationError> {
        let prefix = Path::from_url_path(url.path()).map_err(|cause| self.failed(cause))?;
        Ok(Backend::new(PrefixStore::new(bucket.map_err(|cause| self.failed(cause))?, prefix)))
    }

    fn failed(&self, cause: impl std::error::Error + Send + Sync + 'static) -> LocationError {
        LocationError::Open(self.to_string(), cause.into())
    }
}

/// Whether every key of one of `ways` is set.
fn any_way<K>(ways: &[&[K]], value: impl Fn(&K) -> Option<String>) -> bool {
    ways.iter().any(|keys| keys.iter().all(|key| value(key).is_some()))
}

// Each list is the ways that object_store tries before any that asks a metadata address. A container's
// credentials are among the latter: ECS and EKS set their variables unasked, and serve them from one.

fn has_s3_credentials(builder: &AmazonS3Builder) -> bool {
    use AmazonS3ConfigKey::*;
    let ways: &[&[_]] = &[&[AccessKeyId, SecretAccessKey], &[WebIdentityTokenFile, RoleArn]];
    any_way(ways, |key| builder.get_config_value(key))
}

fn has_gcs_credentials(builder: &GoogleCloudStorageBuilder) -> bool {
    use GoogleConfigKey::*;
    let ways: &[&[_]] = &[&[ServiceAccount], &[ServiceAccountKey], &[ApplicationCredentials], &[BearerToken]];
    any_way(ways, |key| builder.get_config_value(key))
}

fn has_azure_credentials(builder: &MicrosoftAzureBuilder) -> bool {
    use AzureConfigKey::*;
    let ways: &[&[_]] = &[
        &[AccessKey],
        &[Token],
        &[SasKey],
        &[ClientId, AuthorityId, ClientSecret],
        &[ClientId, AuthorityId, FederatedTokenFile],
    ];
    let value = |key: &_| builder.get_config_value(key);
    match value(&CredentialType).as_deref() {
        None | Some("auto") => any_way(ways, value) || value(&UseAzureCli).as_deref() == Some("true"),
        // A way that is named is the only one tried, whatever else is set.
        Some(named) => named != "managed_identity",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_with_a_secret_is_refused_without_being_quoted() {
        for url in ["s3://id:hunter2@bucket/a", "az://container/a?sig=hunter2", "ftp://hunter2/a"] {
            assert!(!url.parse::<Location>().unwrap_err().to_string().contains("hunter2"));
        }
        assert_eq!("s3://bucket/a/".parse::<Location>().unwrap().to_string(), "s3://bucket/a");
        assert_eq!("file:///data/a%20b".parse::<Location>().unwrap(), Location::Folder("/data/a b".into()));
    }

    #[test]
    fn an_endpoint_or_half_a_login_is_not_credentials() {
        let s3 = AmazonS3Builder::new().with_endpoint("http://127.0.0.1:1").with_access_key_id("id");
        assert!(!has_s3_credentials(&s3));
        assert!(has_s3_credentials(&s3.with_secret_access_key("secret")));
        let gcs = GoogleCloudStorageBuilder::new().with_bucket_name("bucket");
        assert!(!has_gcs_credentials(&gcs));
        assert!(has_gcs_credentials(&gcs.with_application_credentials("key.json")));
        let azure = MicrosoftAzureBuilder::new()
            .with_account("account")
            .with_client_id("id")
            .with_tenant_id("tenant");
        assert!(!has_azure_credentials(&azure));
        assert!(has_azure_credentials(&azure.with_client_secret("secret")));
    }

    #[test]
    fn what_a_metadata_address_would_serve_is_not_credentials() {
        use AmazonS3ConfigKey::*;
        let s3 = AmazonS3Builder::new();
        assert!(!has_s3_credentials(&s3.clone().with_config(ContainerCredentialsRelativeUri, "/task")));
        let pod = s3.with_config(ContainerCredentialsFullUri, "http://127.0.0.1:1");
        assert!(!has_s3_credentials(&pod.with_config(ContainerAuthorizationTokenFile, "token")));

        let azure = MicrosoftAzureBuilder::new().with_account("account");
        assert!(has_azure_credentials(&azure.clone().with_use_azure_cli(true)));
        assert!(!has_azure_credentials(&azure.clone().with_use_azure_cli(false)));
        assert!(!has_azure_credentials(
            &azure.with_access_key("a2V5").with_credential_type("managed_identity")
        ));
    }
}
