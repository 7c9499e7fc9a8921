-- Sums of products with constant weights and a bias, all in one beat, from shifts and additions alone.
--
-- Tables describe the adders, which the neurons share. Values are numbered from 0: first the inputs, then the
-- constants, then what the registers hold, and last the adders' sums. All are unsigned, so no sign is extended.
-- A signed input has its top bit inverted for that, and each neuron's constant makes up for all such offsets.
-- No adder reads another of its own level.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_adder_graph is
  generic (
    LANES     : positive;
    NEURONS   : positive;
    IN_WIDTH  : positive;
    OUT_WIDTH : positive;
    WIDEST    : positive;       -- Of all its values
    STAGES    : natural;        -- Adders after the last stage share a cycle with the block that follows.
    INPUTS    : integer_array;  -- For each lane: the lowest bit that counts, how many count, and 1 if they have a sign
    CONSTANTS : integer_array;  -- One for each neuron
    REGISTERS : integer_array := (0 => 0);  -- For each: the value that it takes, and its stage
    ADDERS    : integer_array := (0 => 0);  -- For each: left, right, shift, complement and width, as in `sum`
    STARTS    : integer_array := (0 => 0);  -- The first adder of each level, from 0, and then their number
    OUTPUTS   : integer_array;  -- For each neuron: the value that is its sum in two's complement, and its width
    LATENCY   : integer := ANY_LATENCY
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(LANES * IN_WIDTH - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(NEURONS * OUT_WIDTH - 1 downto 0)
  );
end entity fxnn_adder_graph;

architecture rtl of fxnn_adder_graph is
  constant REGISTER_COUNT : natural := REGISTERS'length / 2;
  constant ADDER_COUNT    : natural := ADDERS'length / 5;
  constant FIRST_REGISTER : natural := LANES + NEURONS;
  constant FIRST_ADDER    : natural := FIRST_REGISTER + REGISTER_COUNT;

  -- Above its own width a value has zeros, which synthesis removes.
  subtype word is unsigned(larger(IN_WIDTH, WIDEST) downto 0);
  type words is array (natural range <>) of word;
  subtype values is words(0 to FIRST_ADDER + ADDER_COUNT - 1);

  function input (data : std_logic_vector; low, width, has_sign : natural) return word is
    variable result : word := (others => '0');
  begin
    result(width - 1 downto 0) := unsigned(data(low + width - 1 downto low));
    if has_sign = 1 then
      result(width - 1) := not result(width - 1);
    end if;
    return result;
  end function input;

  -- left + right * 2**shift. With a complement, 2**complement - right stands in for right.
  function sum (left, right : word; shift, complement, width : natural) return word is
    variable result, subtrahend : word := (others => '0');
  begin
    result(width - 1 downto 0) := left(width - 1 downto 0);
    if complement = 0 then
      result(width - 1 downto shift) := left(width - 1 downto shift) + right(width - 1 - shift downto 0);
    else
      subtrahend                          := (others => '1');
      subtrahend(complement - 1 downto 0) := right(complement - 1 downto 0);
      result(width - 1 downto shift)      := left(width - 1 downto shift) - subtrahend(width - 1 - shift downto 0);
    end if;
    return result;
  end function sum;

  function operands (data : std_logic_vector; held : words) return values is
    variable value : values := (others => (others => '0'));
  begin
    for lane in 0 to LANES - 1 loop
      value(lane) := input(data, lane * IN_WIDTH + INPUTS(3 * lane), INPUTS(3 * lane + 1), INPUTS(3 * lane + 2));
    end loop;
    for neuron in 0 to NEURONS - 1 loop
      value(LANES + neuron) := unsigned(value_of(CONSTANTS, neuron, word'length));
    end loop;
    value(FIRST_REGISTER to FIRST_ADDER - 1) := held(0 to REGISTER_COUNT - 1);
    return value;
  end function operands;

  -- It reads one array and writes another, since GHDL's netlist would otherwise copy the array for every adder.
  function with_level (known : values; level : natural) return values is
    variable value : values := known;
  begin
    value(FIRST_ADDER + STARTS(level) to value'high) := (others => (others => '0'));  -- See fxnn_pkg on GHDL.
    for n in STARTS(level) to STARTS(level + 1) - 1 loop
      value(FIRST_ADDER + n) := sum(
        left       => known(ADDERS(5 * n)),
        right      => known(ADDERS(5 * n + 1)),
        shift      => ADDERS(5 * n + 2),
        complement => ADDERS(5 * n + 3),
        width      => ADDERS(5 * n + 4));
    end loop;
    return value;
  end function with_level;

  signal coming, held : words(0 to larger(REGISTER_COUNT, 1) - 1) := (others => (others => '0'));

  constant IS_ON_TIME : boolean := has_latency("fxnn_adder_graph", LATENCY, STAGES);
begin
  add : process (in_data, held)
    variable value : values;
  begin
    value := operands(in_data, held);
    for level in integer range 0 to STARTS'length - 2 loop
      value := with_level(value, level);
    end loop;

    for n in 0 to REGISTER_COUNT - 1 loop
      coming(n) <= value(REGISTERS(2 * n));
    end loop;
    for neuron in 0 to NEURONS - 1 loop
      out_data((neuron + 1) * OUT_WIDTH - 1 downto neuron * OUT_WIDTH) <= std_logic_vector(
        resize(signed(value(OUTPUTS(2 * neuron))(OUTPUTS(2 * neuron + 1) - 1 downto 0)), OUT_WIDTH));
    end loop;
  end process add;

  at_once : if STAGES = 0 generate
    out_valid <= in_valid;
    in_ready  <= out_ready;
  end generate at_once;

  in_stages : if STAGES > 0 generate
    signal advance : std_logic_vector(1 to STAGES);
  begin
    control : entity work.fxnn_pipeline
      generic map (
        STAGES => STAGES
      )
      port map (
        clk       => clk,
        rst       => rst,
        in_valid  => in_valid,
        in_ready  => in_ready,
        out_valid => out_valid,
        out_ready => out_ready,
        advance   => advance
      );

    hold : process (clk)
    begin
      if rising_edge(clk) then
        for n in 0 to REGISTER_COUNT - 1 loop
          if advance(REGISTERS(2 * n + 1)) = '1' then
            held(n) <= coming(n);
          end if;
        end loop;
      end if;
    end process hold;
  end generate in_stages;
end architecture rtl;
