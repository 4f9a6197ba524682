"""Every speed benchmark, one after another. It takes about five minutes.

python benchmarks/speed.py
"""

import instructions
import numpy_engine
import practice_speed
import sequence_speed
import speech_speed
import table_speed

if __name__ == "__main__":
    for benchmark in (speech_speed, numpy_engine, practice_speed, table_speed, sequence_speed):
        print(f"\n== {benchmark.__doc__.splitlines()[0]}", flush=True)
        benchmark.main()
    # Last, since it needs the emulator that portability/prepare.py installs.
    instructions.main()
