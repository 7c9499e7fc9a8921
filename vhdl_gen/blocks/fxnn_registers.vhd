-- The registers that a host reads: which network this is, and what it is doing. fxnn_host_pkg lists them.
--
-- In STATUS, bit 0 says that every sample begun has been answered, and bit 1 that a packet was misframed.
-- A write to it clears bit 1. An output ends its packet after PACKET_SAMPLES samples.
-- While bit 0 of RELOADING is set, no new sample begins. Bit 2 of STATUS then says that the last has been answered,
-- so that the memories can be written. A reset does not clear RELOADING, since the memories may be half written.
-- Bit 8 of STATUS enables irq. Bit 3 then says that a packet has been answered, until the next write to STATUS.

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
    idle     : out std_logic;
    pause    : in  std_logic;  -- Holds the inputs back for a memory's read
    hold     : out std_logic_vector(0 to INPUTS - 1);
    is_shut  : in  std_logic_vector(0 to INPUTS - 1);
    readable : out std_logic;
    writable : out std_logic;
    irq      : out std_logic := '0'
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
  signal in_reload    : std_logic := '0';
  signal must_drain   : std_logic;
  signal drained      : std_logic;
  signal ends_packet  : std_logic_vector(finished'range);
  signal interrupts   : std_logic := '0';
  signal has_answered : std_logic := '0';
begin
  is_addressed <= host.address(29 downto 3) = BASE / 8;
  index        <= host.address(2 downto 0);
  idle         <= at_rest;
  must_drain   <= in_reload or pause;
  readable     <= drained;
  writable     <= drained and in_reload;

  drain : entity work.fxnn_drain
    generic map (
      INPUTS => INPUTS
    )
    port map (
      clk     => clk,
      wanted  => must_drain,
      counts  => counts(32 * INPUTS - 1 downto 0),
      at_rest => at_rest,
      hold    => hold,
      is_shut => is_shut,
      drained => drained
    );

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
    closes(number)      <= is_last;
    ends_packet(number) <= is_last and finished(number);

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
        misframed    <= '0';
        has_answered <= '0';
        interrupts   <= host.data(8);
      end if;
      if host.writing = '1' and is_addressed and index = PACKET_SAMPLES then
        packet     <= unsigned(host.data);
        new_packet <= true;
      end if;
      if host.writing = '1' and is_addressed and index = RELOADING then
        in_reload <= host.data(0);
      end if;
      if unsigned(fault) /= 0 then
        misframed <= '1';
      end if;

      if interrupts = '1' and unsigned(ends_packet) /= 0 then
        has_answered <= '1';
      end if;
      irq <= interrupts and (has_answered or misframed);

      answer <= (others => '0');
      if host.reading = '1' and is_addressed then
        if index = IDENTITY_LOW then
          answer <= IDENTITY(31 downto 0);
        elsif index = IDENTITY_HIGH then
          answer <= IDENTITY(63 downto 32);
        elsif index = FORMATS then
          answer <= FORMATS_ID;
        elsif index = STATUS then
          answer(3 downto 0) <= has_answered & (drained and in_reload) & misframed & at_rest;
          answer(8)          <= interrupts;
        elsif index = SAMPLES_IN then
          answer <= std_logic_vector(counts(31 downto 0));
        elsif index = SAMPLES_OUT then
          answer <= std_logic_vector(counts(32 * INPUTS + 31 downto 32 * INPUTS));
        elsif index = PACKET_SAMPLES then
          answer <= std_logic_vector(packet);
        else  -- RELOADING
          answer(0) <= in_reload;
        end if;
      end if;

      if rst = '1' then
        counted      <= (others => '0');
        misframed    <= '0';
        interrupts   <= '0';
        has_answered <= '0';
        packet       <= to_unsigned(1, 32);
        new_packet   <= true;
      end if;
    end if;
  end process serve;
end architecture rtl;
