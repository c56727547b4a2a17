"""The files that are taken to hold secrets, known by their name or their folder.

Letter case is ignored, because a disk may not tell `.ENV` from `.env`.
"""

import os
import re

_NAMES = frozenset({
    ".flaskenv", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".mylogin.cnf", ".git-credentials",
    ".htpasswd", ".dockercfg", ".s3cfg", ".boto", ".sentryclirc", "rclone.conf", "key.properties",
    "keystore.properties", ".terraformrc", "local.settings.json",
})  # fmt: skip
_SUFFIXES = (".key", ".p8", ".p12", ".pfx", ".jks", ".keystore", ".ppk", ".kdbx", ".keytab")
_PATTERNS = (
    # Environment files
    (".env", r"\.env([._-].*)?|.+\.env|\.envrc"),
    (".dev.vars", r"\.dev\.vars(\..+)?"),
    # Private keys
    ("id_", r"id_(rsa|dsa|ecdsa|ed25519)[^.]*"),
    ("key", r"(deploy|private|ssh|ssh_host_\w+)[_-]key"),
    (".pem", r"(?!.*(cert|chain|bundle|pub)|ca\.).*\.pem"),
    # Logins of tools
    (".vault", r"\.vault[_-](token|pass(word)?)(\.txt)?"),
    ("credentials", r"\.?credentials(\.(json|toml|ya?ml))?|.+[_-]credentials\.json"),
    ("secret", r"\.secrets|\.?secrets(\.[\w-]+)?\.(json|toml|ya?ml)|([\w.-]+[._-])?secrets?\.ya?ml"),
    # Terraform
    (".tf", r".+\.(tfvars|tfstate|tfrc)(\.json|\.\d+)?"),
    # Cloud accounts and clusters
    ("account", r".*service[_-]?account.*\.json"),
    ("firebase-adminsdk", r".*firebase-adminsdk.*\.json"),
    ("client_secret", r"client_secrets?(_.*)?\.json"),
    ("key.json", r"(.+[._-])?(sa|gcp|gcloud)[_-]key\.json"),
    ("kube", r"(.+[._-])?kube[_-]?config([_-][\w-]+)?(\.(ya?ml|json|conf))?"),
    ("kubeconfig.", r"kubeconfig\.(prod|production|staging|dev|local)"),
)
"""Each comes after a word that all of its names hold. Most names hold none, and are then quick to rule out."""
_FOLDERS = r"/\.(ssh|gnupg|aws|azure|kube)(/|$)|/\.(docker/config\.json|config/(gh|gcloud)(/|$))|^/proc/.*/environ$"
_IN_SECRETS_FOLDER = r"(?!readme|\.git|.*[._-](example|sample|template)\b)[^.]+(\.(txt|secret|json|ya?ml|toml))?"
_PUBLIC = r"[._-](example|sample|template|tpl|dist|defaults|schema|pub)(\.(env|json|toml|ya?ml|tfvars))?$|\.d\.ts$"
_PUBLIC_PREFIX = r"\.?(example|sample|template)\."
_BACKUP = r"(~|\.(bak|backup|old|orig|save|swp))$"


def secret_name(name: str) -> bool:
    """Whether a file of this name holds secrets. A backup of one does too, and an example of one does not."""
    name = re.sub(_BACKUP, "", name.lower())
    is_listed = name in _NAMES or name.endswith(_SUFFIXES)
    if not (is_listed or any(re.fullmatch(pattern, name) for word, pattern in _PATTERNS if word in name)):
        return False
    return not re.search(_PUBLIC, name) and not re.match(_PUBLIC_PREFIX, name)


def secret_in_folder(folder: str, name: str) -> bool:
    """Whether a file holds secrets, by its name and what it lies in."""
    if secret_name(name):
        return True
    if name == "auth.json":  # Composer's. Elsewhere it is as often a page's translations
        return os.path.exists(os.path.join(folder, "composer.json"))
    in_secrets_folder = folder.lower().endswith(("/secrets", "/.secrets"))
    if not (in_secrets_folder and re.fullmatch(_IN_SECRETS_FOLDER, name.lower())):
        return False
    return not os.path.isdir(os.path.join(folder, name))


def looks_secret(path: str) -> bool:
    return secret_in_folder(*os.path.split(path)) or bool(re.search(_FOLDERS, path, re.IGNORECASE))
