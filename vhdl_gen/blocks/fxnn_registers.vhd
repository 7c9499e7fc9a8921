-- The registers that a host reads: which network this is, and what it is doing. fxnn_host_pkg lists them.
--
-- In STATUS, bit 0 says that every sample begun has been answered, and bit 1 that a packet was misframed.
-- A write to it clears bit 1. An output ends its packet after PACKET_SAMPLES samples.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_host_pkg.all;

entity fxnn_registers is
  generic (
    BASE       : natural;
    IDENTITY   : std_logic_vector(63 downto 0);
    FORMATS_ID : host_word;
    INPUTS     : positive;
    OUTPUTS    : positive
  );
  port (
    clk      : in  std_logic;
    rst      : in  std_logic;
    host     : in  host_bus;
    answer   : out host_word;
    started  : in  std_logic_vector(0 to INPUTS - 1);  -- Each is high for a cycle, for each sample
    fault    : in  std_logic_vector(0 to INPUTS - 1);
    finished : in  std_logic_vector(0 to OUTPUTS - 1);
    closes   : out std_logic_vector(0 to OUTPUTS - 1);  -- The present sample is the last of its packet
    idle     : out std_logic
  );
end entity fxnn_registers;

architecture rtl of fxnn_registers is
  signal is_addressed : boolean;
  signal index        : unsigned(2 downto 0);
  signal counted      : std_logic_vector(0 to INPUTS + OUTPUTS - 1) := (others => '0');
  signal counts       : unsigned(32 * (INPUTS + OUTPUTS) - 1 downto 0) := (others => '0');
  signal is_level     : std_logic_vector(counted'range);  -- The port has counted as many samples as the first
  signal at_rest      : std_logic := '1';
  signal misframed    : std_logic := '0';
  signal packet       : unsigned(31 downto 0) := to_unsigned(1, 32);
  signal new_packet   : boolean := true;
begin
  is_addressed <= host.address(29 downto 3) = BASE / 8;
  index        <= host.address(2 downto 0);
  idle         <= at_rest;

  each_port : for number in counted'range generate
    signal count : unsigned(31 downto 0) := (others => '0');
  begin
    counts(32 * number + 31 downto 32 * number) <= count;
    is_level(number) <= to_logic(count = counts(31 downto 0));

    count_samples : process (clk)
    begin
      if rising_edge(clk) then
        if rst = '1' then
          count <= (others => '0');
        elsif counted(number) = '1' then
          count <= count + 1;
        end if;
      end if;
    end process count_samples;
  end generate each_port;

  each_output : for number in 0 to OUTPUTS - 1 generate
    signal rest    : unsigned(31 downto 0);  -- Of the packet, with the present sample
    signal is_last : std_logic := '1';
  begin
    closes(number) <= is_last;

    count_packet : process (clk)
    begin
      if rising_edge(clk) then
        if new_packet or (finished(number) = '1' and is_last = '1') then
          rest    <= packet;
          is_last <= to_logic(packet(31 downto 1) = 0);
        elsif finished(number) = '1' then
          rest    <= rest - 1;
          is_last <= to_logic(rest = 2);
        end if;
        if rst = '1' then
          is_last <= '1';
        end if;
      end if;
    end process count_packet;
  end generate each_output;

  serve : process (clk)
  begin
    if rising_edge(clk) then
      counted    <= started & finished;
      at_rest    <= to_logic(unsigned(not is_level) = 0);
      new_packet <= false;
      if host.writing = '1' and is_addressed and index = STATUS then
        misframed <= '0';
      end if;
      if host.writing = '1' and is_addressed and index = PACKET_SAMPLES then
        packet     <= unsigned(host.data);
        new_packet <= true;
      end if;
      if unsigned(fault) /= 0 then
        misframed <= '1';
      end if;

      answer <= (others => '0');
      if host.reading = '1' and is_addressed then
        if index = IDENTITY_LOW then
          answer <= IDENTITY(31 downto 0);
        elsif index = IDENTITY_HIGH then
          answer <= IDENTITY(63 downto 32);
        elsif index = FORMATS then
          answer <= FORMATS_ID;
        elsif index = STATUS then
          answer(1 downto 0) <= misframed & at_rest;
        elsif index = SAMPLES_IN then
          answer <= std_logic_vector(counts(31 downto 0));
        elsif index = SAMPLES_OUT then
          answer <= std_logic_vector(counts(32 * INPUTS + 31 downto 32 * INPUTS));
        else  -- PACKET_SAMPLES
          answer <= std_logic_vector(packet);
        end if;
      end if;

      if rst = '1' then
        counted    <= (others => '0');
        misframed  <= '0';
        packet     <= to_unsigned(1, 32);
        new_packet <= true;
      end if;
    end if;
  end process serve;
end architecture rtl;
