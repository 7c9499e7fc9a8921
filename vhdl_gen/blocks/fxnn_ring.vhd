-- A circular buffer that is written in order, and read wherever the requests say.
--
-- Addresses count from the start of a frame of SIZE words. A request waits until its word is there, and the last
-- of a frame until all are. Words below request_keep may be overwritten once the request is served.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_ring is
  generic (
    SIZE  : positive;
    DEPTH : positive range 2 to positive'high;  -- A power of two
    WIDTH : positive
  );
  port (
    clk             : in  std_logic;
    rst             : in  std_logic;
    in_valid        : in  std_logic;
    in_ready        : out std_logic;
    in_data         : in  std_logic_vector(WIDTH - 1 downto 0);
    request_valid   : in  std_logic;
    request_ready   : out std_logic;
    request_address : in  natural range 0 to SIZE - 1;
    request_keep    : in  natural range 0 to SIZE;
    request_last    : in  boolean;
    request_blank   : in  boolean := false;  -- Gives the padding in place of the word
    padding         : in  std_logic_vector(WIDTH - 1 downto 0) := (others => '0');
    out_valid       : out std_logic;
    out_ready       : in  std_logic;
    out_data        : out std_logic_vector(WIDTH - 1 downto 0)
  );
end entity fxnn_ring;

architecture rtl of fxnn_ring is
  subtype place_type is unsigned(levels(DEPTH) - 1 downto 0);
  type memory_type is array (0 to DEPTH - 1) of std_logic_vector(WIDTH - 1 downto 0);

  function place_of (address : natural) return place_type is
  begin
    return resize(to_unsigned(address, 31), place_type'length);
  end function place_of;

  signal ram                   : memory_type;
  signal next_free, frame_base : place_type                      := (others => '0');
  signal written               : natural range 0 to SIZE + DEPTH := 0;
  signal limit                 : natural range 0 to SIZE + DEPTH := DEPTH;
  signal has_room, can_serve   : std_logic;
  signal word                  : std_logic_vector(WIDTH - 1 downto 0);
  signal blank                 : boolean;
  signal valid                 : std_logic                       := '0';
begin
  has_room  <= to_logic(written < limit);
  can_serve <= to_logic(written >= SIZE or (written > request_address and not request_last)) and
               (out_ready or not valid);

  in_ready      <= has_room;
  request_ready <= can_serve;
  out_valid     <= valid;
  out_data      <= padding when blank else word;

  move : process (clk)
    variable count : natural range 0 to SIZE + DEPTH;
  begin
    if rising_edge(clk) then
      count := written;
      valid <= valid and not out_ready;
      if in_valid = '1' and has_room = '1' then
        ram(to_integer(next_free)) <= in_data;
        next_free                  <= next_free + 1;
        count                      := count + 1;
      end if;
      if request_valid = '1' and can_serve = '1' then
        word  <= ram(to_integer(frame_base + place_of(request_address)));
        blank <= request_blank;
        valid <= '1';
        limit <= request_keep + DEPTH;
        if request_last then
          frame_base <= frame_base + place_of(SIZE);
          limit      <= DEPTH;
          count      := count - SIZE;
        end if;
      end if;
      written <= count;
      if rst = '1' then
        next_free  <= (others => '0');
        frame_base <= (others => '0');
        written    <= 0;
        limit      <= DEPTH;
        valid      <= '0';
      end if;
    end if;
  end process move;
end architecture rtl;
