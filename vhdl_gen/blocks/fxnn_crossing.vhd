-- A FIFO from one clock to another. Each side sees the other's count in Gray code, of which one bit changes at a time.
-- A word that `in_confirms` is taken only once it has left on the other side.
-- Neither side may be reset unless the other is shut or in reset too, as fxnn_reset_bridge arranges.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_crossing is
  generic (
    WIDTH : positive
  );
  port (
    clk         : in  std_logic;
    rst         : in  std_logic;
    in_open     : in  std_logic := '1';
    in_confirms : in  std_logic := '0';
    in_valid    : in  std_logic;
    in_ready    : out std_logic;
    in_data     : in  std_logic_vector(WIDTH - 1 downto 0);
    out_clk     : in  std_logic;
    out_rst     : in  std_logic;
    out_open    : in  std_logic := '1';
    out_valid   : out std_logic;
    out_ready   : in  std_logic;
    out_data    : out std_logic_vector(WIDTH - 1 downto 0)
  );
end entity fxnn_crossing;

architecture rtl of fxnn_crossing is
  constant DEPTH        : positive := 8;  -- So many words cover the round trip of the counts.
  constant ADDRESS_BITS : positive := ceil_log(DEPTH);

  subtype count_type is unsigned(ADDRESS_BITS downto 0);
  subtype gray_type is std_logic_vector(count_type'range);
  type memory_type is array (0 to DEPTH - 1) of std_logic_vector(in_data'range);

  function gray (count : count_type) return gray_type is
  begin
    return std_logic_vector(count xor shift_right(count, 1));
  end function gray;

  -- The codes of two counts differ by this when they lie a whole memory apart.
  constant WHOLE_MEMORY : gray_type := gray(to_unsigned(DEPTH, count_type'length));

  signal words                     : memory_type;
  signal written, taken, left      : count_type := (others => '0');
  signal written_gray, left_gray   : gray_type  := (others => '0');
  signal written_seen, left_seen   : gray_type;
  signal has_room, has_word, ready : std_logic;
  signal is_waiting, is_offered    : std_logic := '0';
  signal crossed_word              : std_logic_vector(in_data'range) := (others => '0');
begin
  has_room  <= in_open and not is_waiting and to_logic((written_gray xor left_seen) /= WHOLE_MEMORY);
  ready     <= (has_room and not in_confirms) or (is_waiting and to_logic(written_gray = left_seen));
  in_ready  <= ready;
  has_word  <= to_logic(gray(taken) /= written_seen);
  out_valid <= is_offered and out_open;
  out_data  <= crossed_word;

  to_reader : entity work.fxnn_synchronizer
    generic map (
      WIDTH => gray_type'length
    )
    port map (
      clk     => out_clk,
      rst     => out_rst,
      foreign => written_gray,
      own     => written_seen
    );

  to_writer : entity work.fxnn_synchronizer
    generic map (
      WIDTH => gray_type'length
    )
    port map (
      clk     => clk,
      rst     => rst,
      foreign => left_gray,
      own     => left_seen
    );

  put : process (clk)
  begin
    if rising_edge(clk) then
      is_waiting <= is_waiting and not ready;
      if in_valid = '1' and has_room = '1' then
        words(to_integer(written(ADDRESS_BITS - 1 downto 0))) <= in_data;
        written      <= written + 1;
        written_gray <= gray(written + 1);
        is_waiting   <= in_confirms;
      end if;
      if rst = '1' then
        written      <= (others => '0');
        written_gray <= (others => '0');
        is_waiting   <= '0';
      end if;
    end if;
  end process put;

  get : process (out_clk)
  begin
    if rising_edge(out_clk) then
      if is_offered = '0' or (out_ready = '1' and out_open = '1') then
        is_offered <= has_word;
        if has_word = '1' then
          crossed_word <= words(to_integer(taken(ADDRESS_BITS - 1 downto 0)));
          taken        <= taken + 1;
        end if;
      end if;
      if is_offered = '1' and out_ready = '1' and out_open = '1' then
        left      <= left + 1;
        left_gray <= gray(left + 1);
      end if;
      if out_rst = '1' then
        is_offered <= '0';
        taken      <= (others => '0');
        left       <= (others => '0');
        left_gray  <= (others => '0');
      end if;
    end if;
  end process get;
end architecture rtl;
