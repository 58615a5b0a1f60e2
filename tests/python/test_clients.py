"""SciPy, scikit-learn and einops give the same results on Plait's arrays as on NumPy's."""

import importlib
import types

import numpy as np
import pytest

import plait

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.many_kernels]


class Modules:
    """Imports `package.name` when it is first used, and skips the test if there is no package."""

    def __init__(self, package):
        self.package = package

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        pytest.importorskip(self.package)
        return importlib.import_module(f"{self.package}.{name}")


sp, sk, ei = Modules("scipy"), Modules("sklearn"), Modules("einops")


def inputs(xp, dtype):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(40, 5)) * [3, 2, 1.5, 1, 0.5]
    y = x @ rng.normal(size=5) + rng.normal(size=40)
    p = rng.dirichlet(np.ones(3), 40)
    floats = {"x": x, "y": y, "z": y + rng.normal(size=40), "p": p, "t": np.linspace(0, 4, 40)}
    labels = {"c": np.argmax(x[:, 1:4], 1), "g": np.argmax(p, 1), "b": (y > 0).astype("int64")}
    arrays = {**{name: a.astype(dtype) for name, a in floats.items()}, **labels}
    return types.SimpleNamespace(xp=xp, **{name: xp.asarray(a) for name, a in arrays.items()})


def assert_same(got, expected, tolerance, device):
    if isinstance(expected, (tuple, list)):
        for ours, theirs in zip(got, expected, strict=True):
            assert_same(ours, theirs, tolerance, device)
        return
    if isinstance(expected, np.ndarray):
        assert isinstance(got, plait.Array)
        assert got.device == device
    assert np.shape(got) == np.shape(expected)
    scale = np.max(np.abs(expected * 1.0), initial=0, where=np.isfinite(expected))
    np.testing.assert_allclose(np.asarray(got), expected, tolerance, tolerance * scale)


def check(function, device):
    has_doubles = "f64" in device.info.features
    for dtype, tolerance in (("float32", 1e-3), ("float64", 1e-5)):
        if dtype == "float32" or (has_doubles and device.backend == "cpu"):
            expected = function(inputs(np, dtype))
            assert_same(function(inputs(plait, dtype)), expected, tolerance, device)


def rotation(d):
    return sp.spatial.transform.Rotation.from_rotvec(d.x[:, :3] / 4)


SCIPY = {
    "logsumexp": lambda d: sp.special.logsumexp(d.x, axis=1),
    "logsumexp_weighted": lambda d: sp.special.logsumexp(d.y, b=d.z, return_sign=True),
    "softmax": lambda d: (sp.special.softmax(d.x, axis=0), sp.special.log_softmax(d.x)),
    "erf": lambda d: (sp.special.erf(d.x), sp.special.expit(d.x), sp.special.ndtr(d.x)),
    "gammaln": lambda d: (sp.special.gammaln(d.p), sp.special.xlogy(d.p, d.p)),
    "zscore": lambda d: sp.stats.zscore(d.x, axis=0, ddof=1),
    "describe": lambda d: sp.stats.describe(d.x)[1:],
    "moments": lambda d: (sp.stats.moment(d.x, order=3), sp.stats.sem(d.x), sp.stats.kstat(d.y)),
    "means": lambda d: (sp.stats.gmean(d.p), sp.stats.hmean(d.p), sp.stats.pmean(d.p, 2)),
    "trimmed": lambda d: (sp.stats.tmean(d.y, (-2, 2)), sp.stats.trim_mean(d.x, 0.1)),
    "variation": lambda d: sp.stats.variation(d.p),
    "entropy": lambda d: (sp.stats.entropy(d.p, axis=1), sp.stats.differential_entropy(d.x)),
    "circular": lambda d: (sp.stats.circmean(d.y), sp.stats.circvar(d.x, axis=0)),
    "quantile": lambda d: (sp.stats.quantile(d.x, 0.3), sp.stats.iqr(d.y)),
    "rankdata": lambda d: sp.stats.rankdata(d.xp.round(d.x), axis=0),
    "mode": lambda d: tuple(sp.stats.mode(d.c)),
    "pearsonr": lambda d: tuple(sp.stats.pearsonr(d.x[:, 3], d.x[:, 4])),
    "ttest": lambda d: (*sp.stats.ttest_ind(d.y, d.z), *sp.stats.ttest_1samp(d.x, 0.1)),
    "normaltest": lambda d: (*sp.stats.normaltest(d.x), *sp.stats.jarque_bera(d.y)),
    "bartlett": lambda d: (*sp.stats.bartlett(d.y, d.t), *sp.stats.levene(d.y, d.z)),
    "f_oneway": lambda d: (*sp.stats.f_oneway(d.y, d.z), *sp.stats.kruskal(d.y, d.z)),
    "mannwhitneyu": lambda d: tuple(sp.stats.mannwhitneyu(d.y, d.z)),
    "chisquare": lambda d: tuple(sp.stats.chisquare(d.p)),
    "fft": lambda d: (sp.fft.fft(d.y), sp.fft.irfft2(sp.fft.rfft2(d.x)), sp.fft.fftshift(d.x)),
    "dct": lambda d: sp.fft.dct(d.x, norm="ortho"),
    "fftconvolve": lambda d: sp.signal.fftconvolve(d.x, d.p, mode="same"),
    "hilbert": lambda d: sp.signal.hilbert(d.y),
    "resample": lambda d: sp.signal.resample(d.y, 25),
    "windows": lambda d: sp.signal.windows.hann(16, xp=d.xp),
    "lfilter": lambda d: sp.signal.lfilter(d.p[0], d.xp.ones_like(d.p[0, :1]), d.y),
    "trapezoid": lambda d: (sp.integrate.trapezoid(d.y, d.t), sp.integrate.simpson(d.y, x=d.t)),
    "cumulative_trapezoid": lambda d: sp.integrate.cumulative_trapezoid(d.y, d.t, initial=0),
    "cumulative_simpson": lambda d: sp.integrate.cumulative_simpson(d.y, x=d.t),
    "tanhsinh": lambda d: sp.integrate.tanhsinh(d.xp.exp, 0, d.p[0]).integral,
    "derivative": lambda d: sp.differentiate.derivative(d.xp.sin, d.p[0]).df,
    "find_root": lambda d: (
        importlib.import_module("scipy.optimize.elementwise")
        .find_root(lambda x, c: x * x - c, (d.p[0] * 0, d.p[0] + 1), args=(d.p[0],))
        .x
    ),
    "rosen": lambda d: (sp.optimize.rosen(d.y), sp.optimize.rosen_der(d.y)),
    "whiten": lambda d: sp.cluster.vq.whiten(d.x),
    "gaussian_filter": lambda d: sp.ndimage.gaussian_filter(d.x, 1.0),
    "rotation": lambda d: (rotation(d).as_matrix(), rotation(d).inv().apply(d.p)),
    "euler": lambda d: rotation(d).as_euler("xyz"),
}

SCIKIT_LEARN = {
    "pca": lambda d: sk.decomposition.PCA(3, svd_solver="full").fit_transform(d.x),
    "pca_eigh": lambda d: sk.decomposition.PCA(3).fit(d.x).score_samples(d.x),
    "pca_randomized": lambda d: sk.decomposition.PCA(
        2, svd_solver="randomized", power_iteration_normalizer="QR", random_state=0
    ).fit_transform(d.x),
    "pca_precision": lambda d: sk.decomposition.PCA(2).fit(d.x).get_precision(),
    "pca_covariance": lambda d: sk.decomposition.PCA(2).fit(d.x).get_covariance(),
    "ridge": lambda d: sk.linear_model.Ridge(2.0, solver="svd").fit(d.x, d.y).predict(d.x),
    "ridge_score": lambda d: sk.linear_model.Ridge().fit(d.x, d.y, d.t + 1).score(d.x, d.y),
    "ridge_cv": lambda d: sk.linear_model.RidgeCV().fit(d.x, d.y).predict(d.x),
    "ridge_classifier": lambda d: sk.linear_model.RidgeClassifier().fit(d.x, d.c).predict(d.x),
    "logistic": lambda d: sk.linear_model.LogisticRegression(C=0.1, tol=1e-9).fit(d.x, d.g).coef_,
    "lda": lambda d: (
        sk.discriminant_analysis.LinearDiscriminantAnalysis().fit(d.x, d.c).predict_proba(d.x)
    ),
    "naive_bayes": lambda d: sk.naive_bayes.GaussianNB().fit(d.x, d.c).predict_proba(d.x),
    "mixture": lambda d: (
        sk.mixture.GaussianMixture(2, init_params="random", max_iter=3, random_state=0)
        .fit(d.x)
        .means_
    ),
    "standard_scaler": lambda d: sk.preprocessing.StandardScaler().fit_transform(d.x),
    "min_max_scaler": lambda d: sk.preprocessing.MinMaxScaler().fit_transform(d.x),
    "max_abs_scaler": lambda d: sk.preprocessing.MaxAbsScaler().fit_transform(d.x),
    "normalize": lambda d: sk.preprocessing.normalize(d.x),
    "binarize": lambda d: sk.preprocessing.binarize(d.x),
    "polynomial": lambda d: sk.preprocessing.PolynomialFeatures(2).fit_transform(d.x),
    "kernel_centerer": lambda d: sk.preprocessing.KernelCenterer().fit_transform(d.x @ d.x.T),
    "label_encoder": lambda d: sk.preprocessing.LabelEncoder().fit_transform(d.c * 3),
    "label_binarize": lambda d: sk.preprocessing.label_binarize(d.c, classes=[0, 1, 2]),
    "split": lambda d: sk.model_selection.train_test_split(d.x, d.y, random_state=0),
    "cross_validation": lambda d: sk.model_selection.cross_val_score(
        sk.linear_model.Ridge(solver="svd"), d.x, d.y, cv=2
    ).tolist(),
    "regression_metrics": lambda d: [
        getattr(sk.metrics, name)(d.y, d.z)
        for name in ("r2_score", "mean_squared_error", "median_absolute_error", "max_error")
    ],
    "accuracy": lambda d: sk.metrics.accuracy_score(d.c, d.g),
    "f1": lambda d: sk.metrics.f1_score(d.c, d.g, average="macro"),
    "confusion": lambda d: sk.metrics.confusion_matrix(d.c, d.g),
    "log_loss": lambda d: sk.metrics.log_loss(d.c, d.p),
    "roc": lambda d: sk.metrics.roc_curve(d.b, d.z),
    "euclidean": lambda d: sk.metrics.euclidean_distances(d.x[:20], d.x[20:]),
    "cosine": lambda d: sk.metrics.pairwise.cosine_distances(d.x),
    "rbf": lambda d: sk.metrics.pairwise.rbf_kernel(d.x),
}

EINOPS = {
    "rearrange": lambda d: ei.array_api.rearrange(d.x, "(a b) c -> b (c a) 1", a=8),
    "rearrange_list": lambda d: ei.array_api.rearrange([d.y, d.z], "n a -> (a n)"),
    "reduce": lambda d: [
        ei.array_api.reduce(d.x, "(a b) c -> c a", how, b=4) for how in ("mean", "max", "sum")
    ],
    "repeat": lambda d: ei.array_api.repeat(d.x, "a b -> a (r b) s", r=2, s=3),
    "pack": lambda d: ei.array_api.pack([d.x, d.y, d.p], "a *")[0],
    "unpack": lambda d: ei.array_api.unpack(d.x, [(2,), (), (2, 1)], "a *"),
}

MAIN = {"logsumexp", "zscore", "pca", "ridge", "rearrange"}


def table(functions):
    return pytest.mark.parametrize(
        "name",
        [pytest.param(name, marks=[pytest.mark.main] * (name in MAIN)) for name in functions],
    )


@table(SCIPY)
def test_scipy(device, name):
    check(SCIPY[name], device)


@table(SCIKIT_LEARN)
def test_scikit_learn(device, name):
    with pytest.importorskip("sklearn").config_context(array_api_dispatch=True):
        check(SCIKIT_LEARN[name], device)


@table(EINOPS)
def test_einops(device, name):
    check(EINOPS[name], device)
