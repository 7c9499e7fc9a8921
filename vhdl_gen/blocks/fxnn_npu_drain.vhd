-- Hands the lanes' sums to the epilogue, one every `pace` cycles, and reads the other operand so that it comes with each.
-- Without the array there is one lane, whose sum or maximum is made here.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_npu_pkg.all;

entity fxnn_npu_drain is
  generic (
    CORE : core_type
  );
  port (
    clk         : in  std_logic;
    rst         : in  std_logic;
    instruction : in  instruction_type;
    start       : in  std_logic;
    steps       : in  step_array(1 to array_latency(CORE));  -- By the cycles since each was requested
    window      : in  unsigned(8 * CORE.port_bytes - 1 downto 0);
    sums        : in  std_logic_vector(CORE.lanes * CORE.sum_bits - 1 downto 0);
    reads       : out std_logic := '0';  -- Always granted
    read_at     : out unsigned(address_bits(CORE) - 1 downto 0) := (others => '0');
    coming      : out step_type;         -- A cycle before its sum
    sum         : out signed(CORE.sum_bits - 1 downto 0);
    other       : out signed(CORE.sum_bits - 1 downto 0)
  );
end entity fxnn_npu_drain;

architecture rtl of fxnn_npu_drain is
  constant SUM_BITS       : positive := CORE.sum_bits;
  constant SCALAR_LATENCY : positive := READ_LATENCY + 2;
  constant LEAD           : positive := READ_LATENCY + 1;  -- From announcing the sums to taking them

  signal value, total   : signed(SUM_BITS - 1 downto 0) := (others => '0');
  signal announced      : step_type;
  signal lanes_left     : natural range 0 to CORE.lanes - 1 := 0;
  signal pause          : natural range 0 to CORE.pace - 1 := 0;
  signal after_the_last : sequel := NEXT_CHANNEL;
  signal results        : step_array(1 to LEAD + 1) := (others => NO_STEP);  -- `first` marks the first lane.
  signal other_at       : unsigned(read_at'range);
  signal waiting        : std_logic_vector(sums'range) := (others => '0');
begin
  reduce : process (clk)
  begin
    if rising_edge(clk) then
      value <= element(window, 0, instruction.source_size, SUM_BITS);
      if steps(SCALAR_LATENCY - 1).valid = '1' then
        if steps(SCALAR_LATENCY - 1).first = '1' or (instruction.takes_maximum and value > total) then
          total <= value;
        elsif not instruction.takes_maximum then
          total <= total + value;
        end if;
      end if;
    end if;
  end process reduce;

  -- A lookup needs its sum as the index, and so must wait for it. It makes no other use of the sum.
  announced <= steps(array_latency(CORE) - LEAD) when instruction.uses_array else
               steps(SCALAR_LATENCY - 1) when instruction.is_lookup else
               steps(SCALAR_LATENCY - LEAD);

  count_lanes : process (clk)
    variable lanes : natural range 0 to CORE.lanes - 1;
  begin
    if rising_edge(clk) then
      results(1) <= NO_STEP;
      for stage in 1 to LEAD loop
        results(stage + 1) <= results(stage);
      end loop;
      if pause /= 0 then
        pause <= pause - 1;
      end if;
      if announced.valid = '1' and announced.last = '1' then
        lanes := to_integer(instruction.last_lane(ceil_log(CORE.lanes) downto 0));
        if instruction.uses_array and announced.then_comes = NEXT_CHANNEL then
          lanes := CORE.lanes - 1;
        end if;
        lanes_left     <= lanes;
        pause          <= CORE.pace - 1;
        after_the_last <= announced.then_comes;
        results(1)     <= ('1', '1', '0', announced.then_comes and (sequel'range => to_logic(lanes = 0)));
      elsif lanes_left /= 0 and pause = 0 then
        lanes_left <= lanes_left - 1;
        pause      <= CORE.pace - 1;
        results(1) <= ('1', '0', '0', after_the_last and (sequel'range => to_logic(lanes_left = 1)));
      end if;
      if rst = '1' then
        lanes_left <= 0;
        for stage in results'range loop
          results(stage).valid <= '0';
        end loop;
      end if;
    end if;
  end process count_lanes;

  others_place : entity work.fxnn_npu_address
    generic map (
      BITS   => address_bits(CORE),
      LEVELS => 3
    )
    port map (
      clk     => clk,
      start   => start,
      first   => instruction.other_at,
      jumps   => instruction.other_jumps,
      moves   => results(1).valid,
      level   => results(1).then_comes,
      address => other_at
    );

  hand_over : process (clk)
    variable index : unsigned(read_at'range);
  begin
    if rising_edge(clk) then
      index := (others => '0');
      for code in 0 to ceil_log(SUM_BITS) - 3 loop
        if instruction.is_lookup and instruction.other_size = code then
          index := shift_left(unsigned(total(index'range)), code);
        end if;
      end loop;
      reads   <= results(1).valid and to_logic(instruction.has_other);
      read_at <= other_at + index;

      if results(LEAD).first = '1' then
        waiting <= sums;
        if not instruction.uses_array then
          waiting(total'range) <= std_logic_vector(total);
        end if;
      elsif results(LEAD + 1).valid = '1' then
        waiting(waiting'high - SUM_BITS downto 0) <= waiting(waiting'high downto SUM_BITS);
      end if;
    end if;
  end process hand_over;

  coming <= results(LEAD);
  sum    <= signed(waiting(sum'range));
  other  <= element(window, 0, instruction.other_size, SUM_BITS);
end architecture rtl;
