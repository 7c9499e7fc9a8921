-- The taps of a causal window on an endless signal. Each lane becomes TAPS lanes, the oldest first.
-- A step takes WORDS beats. Of every STRIDE steps, it sends the one at PHASE. After a reset, the past is zero.
-- Or a beat holds several STEPS, the oldest lowest, and then there is no stride.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_history is
  generic (
    TAPS     : positive;
    DILATION : positive;
    STRIDE   : positive;
    PHASE    : natural;
    WORDS    : positive;
    STEPS    : positive := 1;
    LANES    : positive;
    WIDTH    : positive;
    STYLE    : string := "auto";
    LATENCY  : integer := ANY_LATENCY
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(LANES * WIDTH - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(LANES * TAPS * WIDTH - 1 downto 0)
  );
end entity fxnn_history;

architecture rtl of fxnn_history is
  constant BEAT  : positive := LANES * WIDTH;
  constant DEPTH : natural  := DILATION * WORDS / STEPS;           -- Whole beats from one tap to the next,
  constant REST  : natural  := DILATION mod STEPS * BEAT / STEPS;  -- and bits of a beat

  signal word                   : natural range 0 to WORDS - 1  := 0;
  signal step                   : natural range 0 to STRIDE - 1 := 0;
  signal advance                : std_logic_vector(1 to 2);
  signal newest                 : std_logic_vector(in_data'range);
  signal all_taps               : std_logic_vector(TAPS * BEAT - 1 downto 0);  -- Beat after beat, the oldest lowest
  signal completes, complete    : std_logic := '0';
  signal held_valid, held_ready : std_logic;

  constant IS_ON_TIME : boolean := has_latency("fxnn_history", LATENCY, advance'length);
begin
  out_valid  <= held_valid and complete;
  held_ready <= out_ready or not complete;

  control : entity work.fxnn_pipeline
    generic map (
      STAGES => 2
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => in_valid,
      in_ready  => in_ready,
      out_valid => held_valid,
      out_ready => held_ready,
      advance   => advance
    );

  move : process (clk)
  begin
    if rising_edge(clk) then
      if advance(1) = '1' then
        newest    <= in_data;
        completes <= to_logic(step = PHASE);
        word      <= next_count(word, WORDS);
        if word = WORDS - 1 then
          step <= next_count(step, STRIDE);
        end if;
      end if;
      if advance(2) = '1' then
        complete <= completes;
        for lane in 0 to LANES - 1 loop
          for tap in 0 to TAPS - 1 loop
            out_data((lane * TAPS + tap + 1) * WIDTH - 1 downto (lane * TAPS + tap) * WIDTH) <=
              std_logic_vector(lane_of(all_taps, tap * LANES + lane, WIDTH));
          end loop;
        end loop;
      end if;
      if rst = '1' then
        word <= 0;
        step <= 0;
      end if;
    end if;
  end process move;

  one_tap : if TAPS = 1 generate
    all_taps <= newest;
  end generate one_tap;

  several_taps : if TAPS > 1 generate
    subtype past_type is std_logic_vector((TAPS - 1) * BEAT - 1 downto 0);

    constant PLACES : positive := larger(DEPTH, 1);

    signal past, later      : past_type;  -- For each tap, what it is now, and what it will be after DEPTH beats
    signal place, was_read  : natural range 0 to PLACES - 1 := 0;
    signal is_filled, known : std_logic                     := '0';
  begin
    -- A reset cannot clear the memory, so the past is masked until every place has been written.
    whole_beats : if REST = 0 generate
      all_taps <= newest & (past and (past'range => known));
      later    <= all_taps(all_taps'high downto BEAT);
    end generate whole_beats;

    -- A tap begins with the last steps of the next tap's beat before.
    within_beats : if REST > 0 generate
      signal before    : past_type;
      signal has_begun : std_logic := '0';
    begin
      delay : process (newest, past, known, before)
        variable tap_beat : std_logic_vector(BEAT - 1 downto 0);
      begin
        tap_beat := newest;
        all_taps(all_taps'high downto past'length) <= newest;
        for tap in TAPS - 2 downto 0 loop
          tap_beat := tap_beat(BEAT - REST - 1 downto 0) & before((tap + 1) * BEAT - 1 downto (tap + 1) * BEAT - REST);
          later((tap + 1) * BEAT - 1 downto tap * BEAT) <= tap_beat;
          if DEPTH > 0 then
            tap_beat := past((tap + 1) * BEAT - 1 downto tap * BEAT) and (tap_beat'range => known);
          end if;
          all_taps((tap + 1) * BEAT - 1 downto tap * BEAT) <= tap_beat;
        end loop;
      end process delay;

      keep : process (clk)
      begin
        if rising_edge(clk) then
          if advance(1) = '1' then
            before <= all_taps(all_taps'high downto BEAT) and (before'range => has_begun);
          end if;
          has_begun <= (has_begun or advance(1)) and not rst;
        end if;
      end process keep;
    end generate within_beats;

    count : process (clk)
    begin
      if rising_edge(clk) then
        if advance(1) = '1' then
          place     <= next_count(place, PLACES);
          was_read  <= place;
          known     <= is_filled;
          is_filled <= is_filled or to_logic(place = PLACES - 1);
        end if;
        if rst = '1' then
          place     <= 0;
          is_filled <= '0';
        end if;
      end if;
    end process count;

    in_registers : if DEPTH <= 1 generate
      shift : process (clk)
      begin
        if rising_edge(clk) then
          if advance(1) = '1' then
            past <= later;
          end if;
        end if;
      end process shift;
    end generate in_registers;

    -- A word is written a stage after it is read, so this needs two places or more.
    in_memory : if DEPTH > 1 generate
      type memory_type is array (0 to DEPTH - 1) of past_type;

      signal ram : memory_type;
      attribute ram_style of ram    : signal is STYLE;
      attribute syn_ramstyle of ram : signal is STYLE;
    begin
      remember : process (clk)
      begin
        if rising_edge(clk) then
          if advance(1) = '1' then
            past <= ram(place);
          end if;
          if advance(2) = '1' then
            ram(was_read) <= later;
          end if;
        end if;
      end process remember;
    end generate in_memory;
  end generate several_taps;
end architecture rtl;
