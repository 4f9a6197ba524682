"""Every speed benchmark, one after another. It takes about five minutes.

python benchmarks/speed.py
"""

import numpy_engine
import practice_speed
import sequence_speed
import speech_profile
import speech_rivals
import speech_speed
import table_speed

if __name__ == "__main__":
    speech = speech_speed, speech_profile, speech_rivals, numpy_engine
    for benchmark in (*speech, practice_speed, table_speed, sequence_speed):
        print(f"\n== {benchmark.__doc__.splitlines()[0]}", flush=True)
        benchmark.main()
