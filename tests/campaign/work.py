"""Tiny jobs of every kind, and the results that gmpy2 expects of them."""

import math
from dataclasses import dataclass, replace
from functools import cache

import gmpy2

from tests import oracle
from tests.runner.kit import aid_of, write_start
from tests.tasks.pm1.kit import primes_in, stage_1
from tests.tasks.tf.kit import divisors

MERSENNE_PRIMES = 521, 607, 1279
EXPONENTS = [p for p in primes_in(1000, 2000) if p not in MERSENNE_PRIMES]  # above those that P-1 takes for tiny
B1, B2 = 150, 3000
CERT_SQUARINGS = 700


@dataclass(frozen=True)
class Job:
    exponent: int
    line: str  # with {} for its ID
    results: list  # the fields of each, in order
    factors: tuple = ()  # that are known

    @property
    def has_ll(self):
        return any(result["worktype"] == "LL" for result in self.results)

    def repeated(self, as_double_check):
        """Return the same work as another assignment."""
        line = self.line.replace("PRP=", "PRPDC=").replace("Test=", "DoubleCheck=")
        return replace(self, line=line) if as_double_check else self


def choose_jobs(folder, rng):
    """Return the jobs by their IDs. The first is a PRP test. The last three repeat the work of earlier ones."""
    primes = rng.sample(MERSENNE_PRIMES, 2)
    makers = [
        prp,
        lambda p: prp(primes[0]),
        lambda p: ll(primes[1]),
        cofactor,
        ll,
        lambda p: cert(p, folder),
        lambda p: pm1(p, finding_stage=2),
        lambda p: pm1(p, rng.choice([None, 1])),
        lambda p: pm1_then(rng.choice([prp, ll]), p, None),
        lambda p: pm1_then(prp, p, rng.choice([1, 2])),
        lambda p: tf(p, has_factor=True),
        lambda p: tf(p, has_factor=False),
    ]
    jobs = []
    for make in makers:
        taken = {job.exponent for job in jobs}
        jobs.append(next(filter(None, (make(p) for p in rng.sample(EXPONENTS, len(EXPONENTS)) if p not in taken))))
    # A factor ends the other lines of its exponent, and a Cert's start file goes with its result.
    repeatable = [job for job in jobs if not any(r.get("factors") or r.get("sha3-hash") for r in job.results)]
    jobs += [job.repeated(as_double_check=rng.random() < 0.6) for job in rng.sample(repeatable, 3)]
    return {aid_of(number): job for number, job in enumerate(jobs, 1)}


def prp(p, factors=()):
    status = "P" if gmpy2.is_prime(oracle.modulus(p) // math.prod(factors)) else "C"
    known = f',"{",".join(map(str, factors))}"' if factors else ""
    fields = {"worktype": "PRP-3", "status": status, "res2048": f"{oracle.fermat(p) % 2**2048:0512x}"}
    return Job(p, f"PRP={{}},1,2,{p},-1,10,0{known}", [fields], factors)


def cofactor(p):
    factors = tuple(filter(gmpy2.is_prime, divisors(p, range(1, 100))))
    return prp(p, factors) if factors else None


def ll(p):
    s = oracle.lucas_lehmer(p)[-1]
    return Job(p, f"Test={{}},{p},10,1", [{"worktype": "LL", "status": "C" if s else "P", "res64": oracle.hex64(s)}])


def cert(p, folder):
    fields = {"worktype": "Cert", "sha3-hash": write_start(p, folder, CERT_SQUARINGS)}
    return Job(p, f"Cert={{}},1,2,{p},-1,{CERT_SQUARINGS}", [fields])


def pm1(p, finding_stage):
    stage, factor = _found_by_pm1(p)
    if stage != finding_stage:
        return None
    fields = {"worktype": "P-1", "status": "F" if stage else "NF", "b1": B1, "b2": None if stage == 1 else B2}
    return Job(p, f"Pminus1={{}},1,2,{p},-1,{B1},{B2}", [fields | {"factors": [str(factor)] if stage else None}])


def pm1_then(test, p, finding_stage):
    if not (first := pm1(p, finding_stage)):
        return None
    job = test(p)
    line = f"B1={B1},B2={B2};{job.line[:-1]}{2 if test is prp else 0}"
    return replace(job, line=line, results=first.results + ([] if finding_stage else job.results))


def tf(p, has_factor, levels=(23, 24, 25)):
    """Return a job of trial factoring, or None if p does not suit. A factor ends all levels after its own."""
    found, results = divisors(p, range(1, 2 ** levels[-1] // (2 * p) + 1)), []
    for bits in levels:
        factors = [str(q) for q in found if q.bit_length() == bits] or None
        results.append({"worktype": "TF", "bithi": bits, "rangecomplete": True, "factors": factors})
        if factors:
            break
    is_plain = all(map(gmpy2.is_prime, found))
    line = f"Factor={{}},{p},{levels[0] - 1},{levels[-1]}"
    return Job(p, line, results) if is_plain and bool(factors) == has_factor else None


@cache
def _found_by_pm1(p):
    """Return the stage that finds a factor, or None, and that factor.

    Stage 2 may chance on factors beyond its bounds, depending on its plan. An exponent with such a factor, or with two
    factors, is given the stage 0, which no job asks for."""
    m, x = oracle.modulus(p), stage_1(p, B1)
    if (factor := gmpy2.gcd(x - 1, m)) > 1:
        return (1 if gmpy2.is_prime(factor) else 0), factor
    if (factor := gmpy2.gcd(gmpy2.powmod(x, _smooth(), m) - 1, m)) == 1:
        return None, None
    is_due = gmpy2.is_prime(factor) and any(gmpy2.powmod(x, q, factor) == 1 for q in primes_in(B1, B2))
    return (2 if is_due else 0), factor


@cache
def _smooth():
    return math.lcm(*range(1, 2 * B2))
