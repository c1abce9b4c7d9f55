import shutil
from pathlib import Path

from setuptools import find_namespace_packages, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent

OWN_REQUIREMENTS = [
    "conllu==4.4.2",
    "filelock",
    "fsspec",
    "jinja2",
    "joblib",
    "matplotlib>=3.7",
    "more-itertools",
    "onnx>=1.14",
    "onnxruntime>=1.17",
    "openpyxl",
    "pyarrow",
    "regex",
    "requests",
    "safetensors",
    "scipy",
    "sentencepiece>=0.2",
    "setuptools<81",  # allennlp-models needs pkg_resources
    "threadpoolctl",
    "tqdm",
    "ufal.chu_liu_edmonds; python_version < '3.13'",  # for trees; it has no later wheels
]

# On Python 3.10 AllenNLP's own pins can still be met.
PYTHON_310_REQUIREMENTS = [
    "allennlp==2.10.1",
    "allennlp-models==2.10.1",
    "datasets==2.10.1",  # or pip backtracks through every later release
    "numpy<2",  # torch 1.12 and spaCy 3.3 are built against NumPy 1
]

# Later they cannot (torch < 1.13 has no wheels), so AllenNLP is installed with --no-deps
# and this list stands in for its requirements and for those of allennlp-models.
NEWER_PYTHON_REQUIREMENTS = [
    "base58",
    "cached-path>=1.6,<2",
    "datasets",
    "dill",
    "fairscale",
    "ftfy",
    "h5py",
    "huggingface-hub",
    "jsonnet",
    "lmdb",
    "nltk",
    "numpy",
    "protobuf",
    "py-rouge==1.1",
    "pytest",
    "sacremoses",
    "scikit-learn",
    "spacy>=3.8,<4",
    "tensorboardX",
    "termcolor",
    "torch>=2.6,<2.15",
    "torchvision>=0.21,<=0.29.1",
    "traitlets",
    "transformers>=4.43,<4.44",  # 4.44 rejects an argument that AllenNLP passes
    "typer",
    "word2number",
]

# Python runs this line at every start, so it imports nothing for other programs.
STARTUP_LINE = (
    "import os, sys; 'allennlp' in map(os.path.basename, getattr(sys, 'orig_argv', ()))"
    " and __import__('at_allennlp.startup').startup.on_python_start()\n"
)


class BuildWithExtras(build_py):
    """Adds what lies outside the package: the start-up hook, the configs and the sample."""

    def run(self):
        super().run()
        if self.editable_mode:
            # An editable wheel ignores build_lib, and finds the configs in the checkout.
            site_packages = Path(self.get_finalized_command("install").install_lib)
        else:
            site_packages = Path(self.build_lib)
            shipped = site_packages / "at_allennlp" / "shipped"
            shutil.rmtree(shipped, ignore_errors=True)
            for folder in ("training_configs", "fixtures/sample"):
                shutil.copytree(ROOT / folder, shipped / folder)
        (site_packages / "at_allennlp_startup.pth").write_text(STARTUP_LINE, encoding="ascii")


setup(
    name="at_allennlp",
    description="Adversarially trained BiLSTM-CRF sequence taggers, as an AllenNLP plugin",
    python_requires=">=3.10",  # Past 3.12, only for tagging with an export.
    packages=find_namespace_packages(include=["at_allennlp", "at_allennlp.*"]),
    include_package_data=True,
    install_requires=[
        *OWN_REQUIREMENTS,
        *(f"{name}; python_version < '3.11'" for name in PYTHON_310_REQUIREMENTS),
        *(f"{name}; python_version >= '3.11'" for name in NEWER_PYTHON_REQUIREMENTS),
    ],
    extras_require={
        "dev": [
            "dask[distributed]",
            "import-linter<2.6",
            "mypy",
            "pytest",
            "pytest-xdist",
            "ruff",
            "seqeval",
            "setuptools>=70.1",
            "udtools",
        ]
    },
    entry_points={
        "console_scripts": ["at-allennlp = at_allennlp.commands.main:main"],
        "spacy_factories": ["at_allennlp = at_allennlp.spacy_component:make_component"],
    },
    cmdclass={"build_py": BuildWithExtras},
)
