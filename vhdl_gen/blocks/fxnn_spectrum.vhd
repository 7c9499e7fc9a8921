-- The real FFT of each frame, as a fast Hartley transform, one product at a time.
--
-- It loads a frame times its window, runs a stage for each of the RADICES, and gives each bin's power, or its real and
-- imaginary parts. A stage joins `radix` transforms of `done` words, from one half of the memory into the other:
--   joined(k) = the sum over each part of  words(k) * cos(angle) + words(-k) * sin(angle),
-- where the angle is part * k turns of 1 / (radix * done). Bin k then follows from the words k and -k.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_spectrum is
  generic (
    FRAME_SIZE   : positive;       -- Zeros follow, up to the product of the radices.
    RADICES      : integer_array;
    IN_WIDTH     : positive;
    IN_SIGNED    : boolean;
    GUARD_BITS   : natural;        -- A word has so many more fraction bits than an input.
    WORD_WIDTH   : positive;
    TABLE_WIDTH  : positive;       -- With a sign and a bit for 1.0
    TABLE        : integer_array;  -- The cosines of one turn, and then the window
    GIVES_POWER  : boolean;
    DROPPED_BITS : natural;
    OUT_WIDTH    : positive;
    BIT_BY_BIT   : boolean;
    LIMITS       : operand_limits := NO_LIMITS;
    STYLE        : string;
    TABLE_STYLE  : string;
    LATENCY      : integer := ANY_LATENCY
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(IN_WIDTH - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(OUT_WIDTH - 1 downto 0)
  );
end entity fxnn_spectrum;

architecture rtl of fxnn_spectrum is
  constant STAGES : positive := RADICES'length;

  -- The words of each transform that so many stages have made.
  function done_after (stage_count : natural) return positive is
    variable words : positive := 1;
  begin
    for stage in 0 to stage_count - 1 loop
      words := words * RADICES(RADICES'low + stage);
    end loop;
    return words;
  end function done_after;

  constant LENGTH       : positive := done_after(STAGES);
  constant TURN         : positive := TABLE'length - FRAME_SIZE;
  constant FRAC_BITS    : positive := TABLE_WIDTH - 2;
  constant FACTOR_WIDTH : positive := larger(TABLE_WIDTH, choose(GIVES_POWER, WORD_WIDTH, 0));
  constant SUM_WIDTH    : positive := larger(WORD_WIDTH + FRAC_BITS, OUT_WIDTH + DROPPED_BITS);

  -- What rounds a sum that then drops so many bits.
  function half_of (bits : natural) return signed is
  begin
    return to_signed(2 ** bits / 2, SUM_WIDTH);
  end function half_of;

  function around (angle : natural) return natural is
  begin
    return choose(angle < TURN, angle, angle - TURN);
  end function around;

  constant WORD_HALF   : signed(SUM_WIDTH - 1 downto 0) := half_of(FRAC_BITS);
  constant RESULT_HALF : signed(SUM_WIDTH - 1 downto 0) := half_of(DROPPED_BITS);

  type phase_type is (loading, joining, giving);
  type step_type is (addressing, reading, starting, summing);  -- Of one product
  subtype place_type is natural range 0 to LENGTH - 1;
  subtype angle_type is natural range 0 to TURN - 1;

  signal phase : phase_type := loading;
  signal step  : step_type  := addressing;

  -- The stage
  signal stage      : natural range 0 to STAGES - 1 := 0;
  signal half       : natural range 0 to 1          := 0;  -- Of the memory, which it writes
  signal done       : natural range 1 to LENGTH     := 1;
  signal spread     : place_type                    := 0;  -- From one part to the next
  signal least_turn : angle_type                    := 0;

  -- The word that it is making
  signal place, first, k : place_type := 0;  -- `first` is where its transform's first part starts.
  signal word_turn       : angle_type := 0;
  signal is_imaginary    : boolean    := false;

  -- The product
  signal offset                : place_type := 0;  -- Of the part
  signal angle                 : angle_type := 0;
  signal is_first, is_mirrored : boolean    := false;
  signal is_last, takes_input  : boolean    := false;
  signal read_at, write_at     : natural range 0 to 2 * LENGTH - 1   := 0;
  signal table_at              : natural range 0 to TABLE'length - 1 := 0;

  signal word, written          : unsigned(WORD_WIDTH - 1 downto 0);
  signal coefficient            : std_logic_vector(TABLE_WIDTH - 1 downto 0);
  signal a                      : signed(WORD_WIDTH - 1 downto 0);
  signal b                      : signed(FACTOR_WIDTH - 1 downto 0);
  signal b_bits                 : natural range 0 to FACTOR_WIDTH;
  signal augend, sum            : signed(SUM_WIDTH - 1 downto 0);
  signal start, clears, is_busy : std_logic;
  signal is_summed, writes      : boolean;

  constant BUSY_CYCLES : positive := choose(BIT_BY_BIT, TABLE_WIDTH, 1 + product_stages(WORD_WIDTH, FACTOR_WIDTH, LIMITS));
  constant IS_ON_TIME  : boolean  := has_latency("fxnn_spectrum", LATENCY, 4 + BUSY_CYCLES);
begin
  in_ready  <= to_logic(step = starting and takes_input);
  start     <= to_logic(step = starting and (in_valid = '1' or not takes_input));
  clears    <= to_logic(is_first);
  is_summed <= step = summing and is_busy = '0';
  writes    <= is_summed and is_last and phase /= giving;
  written   <= unsigned(sum(FRAC_BITS + WORD_WIDTH - 1 downto FRAC_BITS));
  out_valid <= to_logic(is_summed and is_last and phase = giving);
  out_data  <= std_logic_vector(sum(DROPPED_BITS + OUT_WIDTH - 1 downto DROPPED_BITS));

  a <= shift_left(wrapped(lane_of(in_data, 0, IN_WIDTH, IN_SIGNED), WORD_WIDTH), GUARD_BITS) when takes_input else
       (others => '0') when phase = loading else
       signed(word);
  b <= resize(signed(coefficient), FACTOR_WIDTH) when phase /= giving else
       wrapped(signed(word), FACTOR_WIDTH) when GIVES_POWER else
       to_signed(-1, FACTOR_WIDTH) when is_imaginary and not is_mirrored else
       to_signed(1, FACTOR_WIDTH);
  b_bits  <= TABLE_WIDTH when phase /= giving else choose(GIVES_POWER, WORD_WIDTH, 2);
  augend  <= RESULT_HALF when phase = giving else WORD_HALF;

  -- These have a cycle to follow the counters, and hold for all of a product.
  address : process (clk)
    variable within : place_type;
  begin
    if rising_edge(clk) then
      within      := choose(is_mirrored and k > 0, done - k, k);
      read_at     <= 2 * (offset + first + within) + 1 - half;
      write_at    <= 2 * place + half;
      table_at    <= choose(is_mirrored, around(angle + 3 * TURN / 4), angle);
      takes_input <= phase = loading and place < FRAME_SIZE;
      is_last     <= phase = loading or (is_mirrored and (phase = giving or offset + spread = LENGTH));
      if phase = loading then
        table_at <= TURN + smaller(place, FRAME_SIZE - 1);
      end if;
    end if;
  end process address;

  count : process (clk)
    procedure begin_stage (number : in natural) is
    begin
      for each in 0 to STAGES - 1 loop
        if number = each then
          stage      <= each;
          done       <= done_after(each);
          spread     <= LENGTH / RADICES(RADICES'low + each);
          least_turn <= TURN / done_after(each + 1);
        end if;
      end loop;
    end procedure begin_stage;

    procedure begin_phase (next_phase : in phase_type) is
    begin
      phase     <= next_phase;
      half      <= 1 - half;
      place     <= 0;
      first     <= 0;
      k         <= 0;
      word_turn <= 0;
    end procedure begin_phase;

    procedure begin_word is
    begin
      is_first    <= true;
      is_mirrored <= false;
      offset      <= 0;
      angle       <= 0;
    end procedure begin_word;

    procedure next_word is
    begin
      place     <= next_count(place, LENGTH);
      k         <= choose(k = done - 1 or phase = loading, 0, k + 1);
      word_turn <= around(word_turn + least_turn);
      if phase = joining and word_turn + least_turn = TURN and place /= LENGTH - 1 then
        first <= first + done;
      end if;
      if phase = giving and place = LENGTH / 2 then
        begin_phase(loading);
      elsif phase = loading and place = LENGTH - 1 then
        begin_phase(joining);
        begin_stage(0);
      elsif place = LENGTH - 1 and stage /= STAGES - 1 then
        begin_phase(joining);
        begin_stage(stage + 1);
      elsif place = LENGTH - 1 then
        begin_phase(giving);
        done <= LENGTH;
      end if;
    end procedure next_word;
  begin
    if rising_edge(clk) then
      if step = addressing then
        step <= reading;
      elsif step = reading then
        step <= starting;
      elsif start = '1' then
        step <= summing;
      elsif is_summed and not is_last then
        step     <= addressing;
        is_first <= false;
        -- The first part has no angle, and so no sine.
        if phase = joining and (is_mirrored or is_first) then
          is_mirrored <= false;
          offset      <= offset + spread;
          angle       <= around(angle + word_turn);
        else
          is_mirrored <= true;
        end if;
      elsif is_summed and (phase /= giving or out_ready = '1') then
        step <= addressing;
        begin_word;
        is_imaginary <= phase = giving and not GIVES_POWER and not is_imaginary;
        if phase /= giving or GIVES_POWER or is_imaginary then
          next_word;
        end if;
      end if;
      if rst = '1' then
        step <= addressing;
        begin_phase(loading);
        begin_word;
        half         <= 0;
        is_imaginary <= false;
      end if;
    end if;
  end process count;

  halves : entity work.fxnn_ram
    generic map (
      DEPTH => 2 * LENGTH,
      WIDTH => WORD_WIDTH,
      STYLE => STYLE
    )
    port map (
      clk      => clk,
      writes   => writes,
      write_at => write_at,
      written  => written,
      read_at  => read_at,
      word     => word
    );

  coefficients : entity work.fxnn_memory
    generic map (
      DEPTH  => TABLE'length,
      LANES  => 1,
      WIDTH  => TABLE_WIDTH,
      VALUES => TABLE,
      STYLE  => TABLE_STYLE
    )
    port map (
      clk     => clk,
      enable  => '1',
      address => table_at,
      data    => coefficient
    );

  summing_up : entity work.fxnn_slow_sum
    generic map (
      A_WIDTH    => WORD_WIDTH,
      B_WIDTH    => FACTOR_WIDTH,
      SUM_WIDTH  => SUM_WIDTH,
      BIT_BY_BIT => BIT_BY_BIT,
      LIMITS     => LIMITS
    )
    port map (
      clk      => clk,
      rst      => rst,
      start    => start,
      is_first => clears,
      augend   => augend,
      a        => a,
      b        => b,
      b_bits   => b_bits,
      is_busy  => is_busy,
      sum      => sum
    );
end architecture rtl;
