-- Carries out one COMPUTE instruction at a time, on the scratchpad:
--
--   sequencer -> scratchpad -> array -> drain -> epilogue -> writer -> scratchpad

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_npu_pkg.all;

entity fxnn_npu_engine is
  generic (
    CORE  : core_type;
    STYLE : string
  );
  port (
    clk  : in  std_logic;
    rst  : in  std_logic;
    busy : out std_logic;

    -- From the mover. The instruction comes beat by beat, and only while the engine is idle.
    beat           : in unsigned(8 * CORE.beat_bytes - 1 downto 0);
    is_instruction : in std_logic;
    start          : in std_logic;
    load_at        : in field;
    loads_channel  : in std_logic_vector(0 to beats_of(record_bits(CORE), CORE) - 1);
    loads_weights  : in std_logic_vector(0 to CORE.terms - 1);
    weights        : in unsigned(CORE.lanes * CORE.weight_bits - 1 downto 0);

    -- To the scratchpad. The source is read in any cycle that allows it, and the other operand whenever it is due.
    may_read    : in  std_logic;
    source_at   : out unsigned(address_bits(CORE) - 1 downto 0);
    reads_other : out std_logic;
    other_at    : out unsigned(address_bits(CORE) - 1 downto 0);
    window      : in  unsigned(8 * CORE.port_bytes - 1 downto 0);
    writes      : out std_logic;
    may_write   : in  std_logic;
    mask        : out std_logic_vector(CORE.port_bytes - 1 downto 0);
    word_at     : out unsigned(address_bits(CORE) - 1 downto 0);
    word        : out unsigned(8 * CORE.port_bytes - 1 downto 0)
  );
end entity fxnn_npu_engine;

architecture rtl of fxnn_npu_engine is
  constant WIDEST_BYTES : positive := 2 ** ceil_log(CORE.sum_bits) / 8;

  signal bits                 : unsigned(beats_of(instruction_bits(CORE), CORE) * beat'length - 1 downto 0) :=
    (others => '0');
  signal instruction          : instruction_type;
  signal step, coming         : step_type;
  signal steps                : step_array(1 to array_latency(CORE)) := (others => NO_STEP);
  signal sums                 : std_logic_vector(CORE.lanes * CORE.sum_bits - 1 downto 0);
  signal sum, other, result   : signed(CORE.sum_bits - 1 downto 0);
  signal has_result, is_empty : std_logic;
  signal then_comes           : sequel;
  signal result_at            : unsigned(word_at'range);
  signal widened              : unsigned(8 * WIDEST_BYTES - 1 downto 0);
  signal is_done              : std_logic := '1';
begin
  instruction <= decoded(bits, CORE);
  busy        <= start or not (is_done and is_empty);
  widened     <= unsigned(resize(result, widened'length));

  follow : process (clk)
  begin
    if rising_edge(clk) then
      if is_instruction = '1' then
        bits <= beat & bits(bits'high downto beat'length);
      end if;
      steps(1) <= step;
      for stage in 2 to steps'high loop
        steps(stage) <= steps(stage - 1);
      end loop;
      is_done <= (is_done and not start) or (has_result and to_logic(then_comes = THE_END));
      if rst = '1' then
        is_done <= '1';
        for stage in steps'range loop
          steps(stage).valid <= '0';
        end loop;
      end if;
    end if;
  end process follow;

  sequencer : entity work.fxnn_npu_sequencer
    generic map (
      CORE => CORE
    )
    port map (
      clk         => clk,
      rst         => rst,
      instruction => instruction,
      start       => start,
      may_read    => may_read,
      read_at     => source_at,
      step        => step
    );

  multipliers : entity work.fxnn_npu_array
    generic map (
      CORE  => CORE,
      STYLE => STYLE
    )
    port map (
      clk         => clk,
      instruction => instruction,
      start       => start,
      steps       => steps,
      window      => window,
      loads       => loads_weights,
      load_at     => load_at(ceil_log(CORE.weight_words) - 1 downto 0),
      loaded      => weights,
      sums        => sums
    );

  drain : entity work.fxnn_npu_drain
    generic map (
      CORE => CORE
    )
    port map (
      clk         => clk,
      rst         => rst,
      instruction => instruction,
      start       => start,
      steps       => steps,
      window      => window,
      sums        => sums,
      reads       => reads_other,
      read_at     => other_at,
      coming      => coming,
      sum         => sum,
      other       => other
    );

  epilogue : entity work.fxnn_npu_epilogue
    generic map (
      CORE  => CORE,
      STYLE => STYLE
    )
    port map (
      clk         => clk,
      rst         => rst,
      instruction => instruction,
      start       => start,
      coming      => coming,
      sum         => sum,
      other       => other,
      loads       => loads_channel,
      load_at     => load_at(ceil_log(CORE.channels) - 1 downto 0),
      loaded      => beat,
      valid       => has_result,
      result      => result,
      then_comes  => then_comes
    );

  results_place : entity work.fxnn_npu_address
    generic map (
      BITS   => address_bits(CORE),
      LEVELS => 3
    )
    port map (
      clk     => clk,
      start   => start,
      first   => instruction.result_at,
      jumps   => instruction.result_jumps,
      moves   => has_result,
      level   => then_comes,
      address => result_at
    );

  writer : entity work.fxnn_npu_writer
    generic map (
      CORE       => CORE,
      MOST_BYTES => WIDEST_BYTES
    )
    port map (
      clk      => clk,
      rst      => rst,
      valid    => has_result,
      at       => result_at,
      size     => instruction.result_size,
      value    => widened,
      flush    => is_done,
      is_empty => is_empty,
      writes   => writes,
      granted  => may_write,
      mask     => mask,
      word_at  => word_at,
      word     => word
    );
end architecture rtl;
