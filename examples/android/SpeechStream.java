package org.edgecombo;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** One speaker's audio on its way through a compiled speech model. Use it from one thread. */
public final class SpeechStream {
    static {
        System.loadLibrary("speech_stream");
    }

    public static final int SAMPLE_RATE = sampleRate();
    public static final int HOP = hop();
    public static final List<String> LABELS = texts(false);
    /** Empty, unless the model was exported with --words. */
    public static final List<String> PHRASES = texts(true);

    /** Is given each 10 ms frame. The array is overwritten by the next. */
    public interface Listener {
        void onFrame(float[] probabilities);

        default void onPhrase(String phrase) {}
    }

    // The garbage collector owns the C state, so there is nothing to close.
    private final ByteBuffer state = ByteBuffer.allocateDirect(stateBytes());
    private final short[] pending = new short[HOP];
    private final float[] probabilities = new float[LABELS.size()];
    private final Listener listener;
    private int pendingCount;

    public SpeechStream(Listener listener) {
        this.listener = listener;
        reset();
    }

    /** Starts again with a new speaker. */
    public void reset() {
        pendingCount = 0;
        resetState(state);
    }

    /** Takes the first count mono samples, as AudioRecord.read gives them. Any count will do. */
    public void push(short[] samples, int count) {
        for (int i = 0; i < count; i++) {
            take(samples[i]);
        }
    }

    /** Ends the utterance, and gives the frames held back. The speaker's warp is kept. */
    public void flush() {
        while (pendingCount > 0) {
            take((short) 0);
        }
        while (flushHop(state, probabilities)) {
            deliver();
        }
    }

    private void take(short sample) {
        pending[pendingCount] = sample;
        pendingCount = (pendingCount + 1) % HOP;
        if (pendingCount == 0 && pushHop(state, pending, probabilities)) {
            deliver();
        }
    }

    private void deliver() {
        listener.onFrame(probabilities);
        for (int p = 0; p < PHRASES.size(); p++) {
            if (isSpotted(state, p)) {
                listener.onPhrase(PHRASES.get(p));
            }
        }
    }

    // As bytes, since JNI's own strings are not quite UTF-8.
    private static List<String> texts(boolean phrases) {
        List<String> texts = new ArrayList<>();
        for (byte[] text; (text = text(phrases, texts.size())) != null; ) {
            texts.add(new String(text, StandardCharsets.UTF_8));
        }
        return Collections.unmodifiableList(texts);
    }

    private static native int sampleRate();

    private static native int hop();

    private static native int stateBytes();

    private static native byte[] text(boolean phrases, int index);

    private static native void resetState(ByteBuffer state);

    private static native boolean pushHop(ByteBuffer state, short[] samples, float[] probabilities);

    private static native boolean flushHop(ByteBuffer state, float[] probabilities);

    private static native boolean isSpotted(ByteBuffer state, int phrase);
}
